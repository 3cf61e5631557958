/* The Landlock part of the sandbox: which files a process may open. */
#include "sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than Ubuntu 22.04's header. */
#define ACCESS_REFER (UINT64_C(1) << 13)    /* ABI 2 */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14) /* ABI 3 */
#define ACCESS_TCP_BIND_CONNECT UINT64_C(3) /* ABI 4 */
#define SCOPE_SOCKETS_SIGNALS UINT64_C(3)   /* ABI 6 */
struct ruleset {
    uint64_t files, network, scopes;
};

#define ACCESS_OF_ABI_2 ((ACCESS_REFER << 1) - 1)
#define READ                                                                                       \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE)
#define USE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
/* No symbolic links, pipes or sockets, so the supervisor finds only files and folders there. */
#define OWN                                                                                        \
    (USE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | ACCESS_REFER |              \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR)
#define OF_A_FILE (USE & ~LANDLOCK_ACCESS_FS_READ_DIR)

int sandbox_landlock_abi(void) {
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi >= MIN_LANDLOCK_ABI ? (int)abi : 0;
}

/* A path that this machine lacks needs no rule. */
static bool allow(int ruleset, const char *path, uint64_t access) {
    struct stat file;
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file))
        return errno == ENOENT || errno == EACCES || errno == ENOTDIR;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(file.st_mode) ? access : access & OF_A_FILE, .parent_fd = fd};
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0))
        return false;
    /* A rule belongs to an inode, and /proc makes a new one for a name that nobody holds open. */
    return !strncmp(path, "/proc/", strlen("/proc/")) || !close(fd);
}

static cls_status allow_all(int ruleset, struct strs patterns, uint64_t access,
                            struct error *error) {
    cls_status status = CLS_OK;
    for (size_t i = 0; i < patterns.count && !status; i++) {
        glob_t found = {0};
        glob(patterns.items[i], GLOB_NOCHECK | GLOB_NOSORT | GLOB_NOESCAPE, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc && !status; j++)
            if (!allow(ruleset, found.gl_pathv[j], access))
                status = error_set(error, CLS_E_SYSTEM, "cannot let %s into the sandbox: %s",
                                   found.gl_pathv[j], strerror(errno));
        globfree(&found);
    }
    return status;
}

cls_status sandbox_restrict_files(const struct msg_confinement *policy, struct error *error) {
    int abi = sandbox_landlock_abi();
    struct ruleset handled = {.files = ACCESS_OF_ABI_2 | (abi >= 3 ? ACCESS_TRUNCATE : 0),
                              .network = abi >= 4 ? ACCESS_TCP_BIND_CONNECT : 0,
                              .scopes = abi >= 6 ? SCOPE_SOCKETS_SIGNALS : 0};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return error_set(error, CLS_E_SYSTEM, "cannot use Landlock: %s", strerror(errno));
    cls_status status = allow_all(ruleset, policy->readable, READ, error);
    if (!status)
        status = allow_all(ruleset, policy->writable, USE & handled.files, error);
    if (!status && ((policy->owns_folder && !allow(ruleset, ".", OWN & handled.files)) ||
                    syscall(SYS_landlock_restrict_self, ruleset, 0)))
        status = error_set(error, CLS_E_SYSTEM, "cannot apply Landlock: %s", strerror(errno));
    close(ruleset);
    return status;
}
