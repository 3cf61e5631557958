/* What this kernel's Landlock can enforce. */
#pragma once

#include <stdint.h>

/* Newer than Ubuntu 22.04's header. */
#define ACCESS_REFER (UINT64_C(1) << 13)    /* ABI 2 */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14) /* ABI 3 */

/* The kernel's landlock_ruleset_attr, as of ABI 6. */
struct ruleset {
    uint64_t files, network, scopes;
};

struct landlock {
    int abi; /* 0: there is none */
    struct ruleset handled;
    const char *absence, *fix; /* with `abi` 0: why, and what would help */
};

/* It asks the kernel at the first call. */
const struct landlock *landlock_of_kernel(void);
