/* A session as a list of frames, from which another worker can make it again. Array bytes are not
 * in it: it says where their copies are. saved.def has the frames. */
#pragma once

#include "daemon/worker/core/session.h"

enum manifest_kind {
    MANIFEST_KEPT,  /* only what a named session keeps; for the root */
    MANIFEST_WHOLE, /* for the root */
    MANIFEST_ASLEEP /* the whole session, while the root stays as it is */
};

struct manifest {
    struct session *session;
    enum manifest_kind kind;
    struct buffer frames;
    struct buffer objects;  /* each has its `saved_as` until the manifest is released */
    struct buffer commands; /* the same */
};

/* Nothing may be in the driver, and each storage has its copy. */
void manifest_write(struct manifest *manifest, struct session *session, enum manifest_kind kind);
void manifest_release(struct manifest *manifest);
