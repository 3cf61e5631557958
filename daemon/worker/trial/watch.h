/* Notes the paths that a driver opens, and the system calls that the sandbox would refuse it. */
#pragma once

#include "protocol/wire/message.h"

#include <limits.h>

struct sighting {
    int call;            /* its number */
    bool has_path;       /* otherwise the sandbox would refuse the call itself */
    bool writes, makes;  /* `makes`: the path is new */
    bool is_forbidden;   /* the account may not open it, whatever the sandbox allows */
    char path[PATH_MAX]; /* as the driver gave it, but from the current folder */
};

/* From now on, this thread and all that it starts append a sighting to `out` for each. It does
 * nothing where the kernel cannot pass calls on (before Linux 5.7, and in some containers). */
void watch_start(const struct msg_confinement *policy, int out);
