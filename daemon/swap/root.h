/* The root of a session's file on disk, which says what in it has been saved. It is there twice,
 * and one is written after the other, so a crash or damage leaves at least one whole. */
#pragma once

#include "protocol/wire/message.h"

#define SAVED_FORMAT 1
#define ROOT_BYTES (16 * KIB)
#define MAX_KEPT 4096

/* What has become of a kept thing since it was saved. */
enum mark { MARK_SAVED, MARK_WRITTEN, MARK_REPLACED, MARK_FORGOTTEN };

/* CLS_E_NOT_FOUND: nothing was ever saved there. CLS_E_UNSUPPORTED: a later release wrote it. */
cls_status root_read(int fd, struct kept_message **root, struct error *error);
/* All that it refers to must be on disk already. It returns once it is there too. False sets errno.
 */
bool root_write(int fd, const struct msg_saved_root *root);
