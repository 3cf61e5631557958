/* Gives up a process's privileges, and applies the sandbox's parts in order. */
#include "sandbox.h"

#include "protocol/wire/bounds.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_GROUPS 256

static bool become(const struct msg_confinement *policy) {
    gid_t groups[MAX_GROUPS];
    size_t count = LESSER(policy->groups.count, MAX_GROUPS);
    for (size_t i = 0; i < count; i++)
        groups[i] = (gid_t)policy->groups.items[i];
    return !setgroups(count, groups) && !setgid((gid_t)policy->gid) && !setuid((uid_t)policy->uid);
}

static bool drop_capabilities(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return !syscall(SYS_capset, &header, none);
}

static bool lower_limit(int resource, rlim_t value, rlim_t ceiling) {
    struct rlimit limit;
    if (getrlimit(resource, &limit))
        return false;
    limit.rlim_max = LESSER(limit.rlim_cur, ceiling);
    limit.rlim_cur = LESSER(limit.rlim_cur, value);
    return !setrlimit(resource, &limit);
}

cls_status sandbox_enter(const struct msg_confinement *policy, struct error *error) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        return error_set(error, CLS_E_SYSTEM, "cannot give up new privileges: %s", strerror(errno));
    /* This comes first, since some of the paths may be visible only to root. */
    if (policy->landlock && sandbox_restrict_files(policy, error))
        return error->code;
    if (policy->uid && !become(policy))
        return error_set(error, CLS_E_SYSTEM,
                         "cannot leave root for the account that sandbox_user names: %s",
                         strerror(errno));
    /* Changing the user clears PR_SET_PDEATHSIG. */
    if (!drop_capabilities() || prctl(PR_SET_PDEATHSIG, SIGKILL) || prctl(PR_SET_DUMPABLE, 0) ||
        !lower_limit(RLIMIT_CORE, 0, 0) ||
        !lower_limit(RLIMIT_FSIZE, policy->max_file_bytes, RLIM_INFINITY))
        return error_set(error, CLS_E_SYSTEM, "cannot give up privileges: %s", strerror(errno));
    return policy->seccomp ? sandbox_restrict_calls(policy, error) : CLS_OK;
}
