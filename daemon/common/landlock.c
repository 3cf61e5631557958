/* Asks the kernel which of Landlock's restrictions it takes, or why it takes none. */
#include "landlock.h"

#include "common/base/macros.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/landlock.h>

#define FIRST_LINUX "5.13"

static const struct {
    int abi;
    struct ruleset rights;
} additions[] = {
    {1, {.files = ACCESS_REFER - 1}},
    {2, {.files = ACCESS_REFER}},
    {3, {.files = ACCESS_TRUNCATE}},
    {4, {.network = 3}}, /* binding and connecting TCP sockets */
    {6, {.scopes = 1}},  /* abstract UNIX sockets */
    {6, {.scopes = 2}},  /* signals */
};

static void explain_absence(struct landlock *landlock, int problem) {
    struct utsname system = {0};
    uname(&system);
    if (problem == EOPNOTSUPP) {
        landlock->absence = "Landlock is turned off in this kernel";
        landlock->fix = "add landlock to the list in the boot parameter lsm=, and reboot";
    } else if (problem != ENOSYS) {
        landlock->absence = "Landlock is blocked by a container's or service's system call filter";
        landlock->fix = "allow the three landlock_* calls there";
    } else if (strverscmp(system.release, FIRST_LINUX) < 0) {
        landlock->absence = "this kernel is too old for Landlock";
        landlock->fix = "use Linux " FIRST_LINUX " or later";
    } else if (prctl(PR_GET_SECCOMP) > 0) {
        /* Filters often give ENOSYS for calls that they do not know. */
        landlock->absence = "Landlock is blocked by a container's or service's system call filter, "
                            "or else the kernel was built without it";
        landlock->fix = "allow the three landlock_* calls there";
    } else {
        landlock->absence = "Landlock was turned off when this kernel was built";
        landlock->fix = "use a kernel with CONFIG_SECURITY_LANDLOCK, which RHEL has from 9.6 on";
    }
}

/* The version alone does not tell: some of RHEL 9's kernels report 6 and refuse its signal scope.
 * Any other failure is for the process that confines itself to report. */
static bool refuses(const struct ruleset *ruleset) {
    int fd = (int)syscall(SYS_landlock_create_ruleset, ruleset, sizeof *ruleset, 0);
    if (fd >= 0)
        close(fd);
    return fd < 0 && (errno == EINVAL || errno == E2BIG);
}

const struct landlock *landlock_of_kernel(void) {
    static struct landlock landlock;
    if (landlock.abi || landlock.absence)
        return &landlock;
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 1) {
        explain_absence(&landlock, errno);
        return &landlock;
    }
    landlock.abi = (int)abi;
    landlock.handled = additions[0].rights;
    for (size_t i = 1; i < COUNT_OF(additions) && additions[i].abi <= abi; i++) {
        const struct ruleset *more = &additions[i].rights, *had = &landlock.handled;
        struct ruleset both = {had->files | more->files, had->network | more->network,
                               had->scopes | more->scopes};
        if (!refuses(&both))
            landlock.handled = both;
    }
    return &landlock;
}
