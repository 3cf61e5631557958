/* Carries out a built-in operation: as deferred steps, as the reduction that ends some, or as a
 * request of its own. */
#pragma once

#include "work.h"

struct call {
    struct msg_operation request;
    struct plan plan;
    struct source sources[MAX_OPERANDS]; /* aligned; no value for a scalar */
};

/* Gives the result as a held value. With a `target` of the result's type, it may write the result
 * there instead, and give NULL. */
cls_status operate(struct work *work, struct call *call, const struct source *target,
                   struct value **result);
