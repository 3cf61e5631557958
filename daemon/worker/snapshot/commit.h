/* Puts a session on disk, so that it outlasts its worker and the daemon. */
#pragma once

#include "manifest.h"

/* Writes a manifest to a swap file. */
cls_status commit_store_manifest(const struct manifest *manifest, struct msg_copy_place *place,
                                 struct error *error);
/* Writes the manifest, whose storage has copies on disk, and then a root with these flags. Until
 * that, the last root stands with all that it refers to. */
cls_status commit(struct session *session, enum manifest_kind kind, struct msg_saved_root root,
                  struct error *error);
/* Saves what a named session keeps, if it has no client and no work. Returns whether it tried. */
bool checkpoint_proceed(struct session *session);
