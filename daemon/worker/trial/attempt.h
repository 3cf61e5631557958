/* One try of the driver, in a process of its own. */
#pragma once

#include "needs.h"

enum attempt_kind {
    ATTEMPT_CONFINED, /* the sandbox, with the granted needs */
    ATTEMPT_WATCHED,  /* only a worker's account and limits; it appends sightings to `out` */
};

/* Whether the driver builds a kernel, with an empty cache, and runs it rightly. */
bool attempt_works(const struct msg_setup *setup, const struct needs *needs, enum attempt_kind kind,
                   int out);

/* Whether the sandbox as it is keeps a worker from opening this path, which exists. */
bool attempt_is_refused(const struct msg_setup *setup, const char *path, bool writes);
