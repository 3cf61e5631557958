/* Failures, as a manifest holds them. */
#pragma once

#include "daemon/worker/core/object.h"

struct failure_room {
    struct msg_saved_cause own, root;
    struct msg_saved_failure both;
};

/* The result points into `room` and the failure. NULL gives NULL. */
field_saved_failure failure_to_saved(const struct failure *failure, struct failure_room *room);
/* Replaces the failure in `slot`. NULL clears it. */
void failure_from_saved(struct failure **slot, field_saved_failure saved);
