/* The Landlock part of the sandbox: which files a process may open. */
#include "sandbox.h"

#include "driver_files.h"
#include "landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READ                                                                                       \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE)
#define USE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
/* No symbolic links, pipes or sockets, so the supervisor finds only files and folders there. */
#define OWN                                                                                        \
    (USE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | ACCESS_REFER |              \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR)
#define OF_A_FILE (USE & ~LANDLOCK_ACCESS_FS_READ_DIR)

static bool add_rule(int ruleset, int fd, uint64_t access) {
    struct landlock_path_beneath_attr rule = {
        .allowed_access = access & landlock_of_kernel()->handled.files, .parent_fd = fd};
    return !rule.allowed_access ||
           !syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static bool allow_driver_file(int fd, void *ruleset) {
    return add_rule(*(int *)ruleset, fd, READ & OF_A_FILE);
}

/* A path that this machine lacks needs no rule. */
static bool allow(int ruleset, const char *path, uint64_t access) {
    struct stat file;
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file))
        return errno == ENOENT || errno == EACCES || errno == ENOTDIR;
    if (!add_rule(ruleset, fd, S_ISDIR(file.st_mode) ? access : access & OF_A_FILE))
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
    const struct ruleset *handled = &landlock_of_kernel()->handled;
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, handled, sizeof *handled, 0);
    if (ruleset < 0)
        return error_set(error, CLS_E_SYSTEM, "cannot use Landlock: %s", strerror(errno));
    cls_status status = allow_all(ruleset, policy->readable, READ, error);
    if (!status)
        status = allow_all(ruleset, policy->listable, LANDLOCK_ACCESS_FS_READ_DIR, error);
    if (!status)
        status = allow_all(ruleset, policy->writable, OWN, error);
    if (!status && (!driver_files_each(policy->driver, allow_driver_file, &ruleset) ||
                    (policy->owns_folder && !allow(ruleset, ".", OWN)) ||
                    syscall(SYS_landlock_restrict_self, ruleset, 0)))
        status = error_set(error, CLS_E_SYSTEM, "cannot apply Landlock: %s", strerror(errno));
    close(ruleset);
    return status;
}
