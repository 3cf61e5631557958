/* Turns the configuration and the kernel's abilities into a sandbox policy. */
#include "confinement.h"

#include "certificate.h"
#include "daemon/common/landlock.h"
#include "daemon/common/sandbox.h"
#include "paths.h"
#include "protocol/wire/bounds.h"

#include <fnmatch.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_PATHS 512
#define MAX_GROUPS 256
/* The limit on a file's size also binds the worker's shared memory. */
#define MIN_FILE_LIMIT (1024 * MIB)

/* clang-format off */
static const char *const readable[] = {
    /* Libraries, compilers and their headers. */
    "/usr", "/lib", "/lib64", "/bin", "/etc/ld.so.cache", "/etc/OpenCL", "/etc/localtime",
    "/etc/os-release", "/dev/urandom", "/dev/random",
    /* The machine's layout. PoCL crashes without it. Other processes' folders stay closed. */
    "/sys/devices", "/sys/bus", "/sys/class", "/sys/dev", "/sys/module", "/sys/kernel/mm",
    "/sys/fs/cgroup", "/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/sys/vm",
    /* Whether a core is free to spin on. */
    "/proc/loadavg",
    /* NVIDIA. */
    "/proc/driver/nvidia", "/proc/devices", "/proc/modules",
    /* AMD, Intel and Mesa: untested. */
    "/opt/rocm*", "/opt/amdgpu*", "/opt/intel", "/etc/drirc",
};
static const char *const writable[] = {
    "/dev/null", "/dev/zero", "/dev/nvidia[0-9]*", "/dev/nvidiactl", "/dev/nvidia-uvm",
    "/dev/nvidia-caps",
    /* AMD, Intel, Mesa and WSL2: untested. */
    "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg",
};
/* libdrm and Intel's driver find GPUs by listing this. To read it would open the card* nodes, which
 * control the display. */
static const char *const listable[] = {"/dev/dri"};
/* clang-format on */

struct names {
    const char *items[MAX_PATHS];
    size_t count;
};

static void add(struct names *names, const char *const *items, size_t count) {
    for (size_t i = 0; i < count && names->count < MAX_PATHS; i++)
        names->items[names->count++] = items[i];
}

static struct strs list_readable(const struct config *config, const char *library) {
    static struct names names;
    static struct path search;
    names.count = 0;
    add(&names, readable, COUNT_OF(readable));
    add(&names, (const char *const *)config->sandbox_read.items, config->sandbox_read.count);
    add(&names, &library, *library == '/');
    static struct path clblast; /* the wheel's own */
    clblast = paths_program(OWN_CLBLAST);
    add(&names, &(const char *){clblast.text}, 1);
    const char *folders = getenv("LD_LIBRARY_PATH");
    search = path_format("%s", folders ? folders : "");
    for (char *rest = search.text; rest;) {
        const char *folder = strsep(&rest, ":");
        add(&names, &folder, *folder == '/');
    }
    return (struct strs){names.items, names.count};
}

/* The path of a driver that is named by its path or lies in LD_LIBRARY_PATH, or else "". */
static const char *locate(const char *library) {
    static struct path found;
    if (*library == '/')
        return library;
    const char *folders = getenv("LD_LIBRARY_PATH");
    struct path search = path_format("%s", folders ? folders : "");
    for (char *rest = search.text; rest;) {
        found = path_format("%s/%s", strsep(&rest, ":"), library);
        if (*found.text == '/' && !access(found.text, F_OK))
            return found.text;
    }
    return "";
}

static struct strs list_writable(const struct config *config) {
    static struct names names;
    names.count = 0;
    add(&names, writable, COUNT_OF(writable));
    add(&names, (const char *const *)config->sandbox_write.items, config->sandbox_write.count);
    return (struct strs){names.items, names.count};
}

/* Who root's children become. */
static struct msg_confinement sandbox_account;

cls_status confinement_init(const struct config *config, struct error *error) {
    static uint64_t numbers[MAX_GROUPS];
    static const char *const device_groups[] = {"render", "video"};
    if (!config->sandbox || geteuid())
        return CLS_OK;
    const struct passwd *account = getpwnam(config->sandbox_user);
    if (!account || !account->pw_uid)
        return error_set(error, CLS_E_INVALID,
                         "sandbox_user must name an account other than root, not \"%s\"",
                         config->sandbox_user);
    sandbox_account.uid = account->pw_uid;
    sandbox_account.gid = account->pw_gid;
    gid_t groups[MAX_GROUPS - COUNT_OF(device_groups)];
    int found = COUNT_OF(groups);
    getgrouplist(config->sandbox_user, account->pw_gid, groups, &found);
    size_t count = 0;
    for (; count < LESSER((size_t)found, COUNT_OF(groups)); count++)
        numbers[count] = groups[count];
    for (size_t i = 0; i < COUNT_OF(device_groups); i++) {
        const struct group *group = getgrnam(device_groups[i]);
        if (group)
            numbers[count++] = group->gr_gid;
    }
    sandbox_account.groups = (struct uints){numbers, count};
    return CLS_OK;
}

struct msg_confinement *confinement_policy(const struct config *config, const char *library) {
    static struct msg_confinement policy;
    if (!config->sandbox)
        return NULL;
    policy = sandbox_account;
    policy.landlock = landlock_of_kernel()->abi;
    policy.driver = library ? locate(library) : "";
    policy.seccomp = sandbox_has_seccomp();
    policy.max_file_bytes = UINT64_MAX;
    if (library) {
        policy.readable = list_readable(config, library);
        policy.listable = (struct strs){listable, COUNT_OF(listable)};
        policy.writable = list_writable(config);
        policy.owns_folder = true;
        policy.max_file_bytes = GREATER(config->cache_size, MIN_FILE_LIMIT);
        policy.calls = (struct strs){(const char *const *)config->sandbox_call.items,
                                     config->sandbox_call.count};
    }
    return &policy;
}

static cls_status check_paths(const char *option, const option_list *paths, struct error *error) {
    if (paths->count > MAX_PATHS / 2)
        return error_set(error, CLS_E_LIMIT, "%s takes up to %d paths", option, MAX_PATHS / 2);
    for (size_t i = 0; i < paths->count; i++)
        if (*paths->items[i] != '/')
            return error_set(error, CLS_E_INVALID, "%s must be an absolute path, not \"%s\"",
                             option, paths->items[i]);
    return CLS_OK;
}

cls_status confinement_check(const struct config *config, struct error *error) {
    for (size_t i = 0; i < config->sandbox_call.count; i++)
        if (!sandbox_knows_call(config->sandbox_call.items[i]))
            return error_set(error, CLS_E_INVALID,
                             "sandbox_call must name a system call, not \"%s\"",
                             config->sandbox_call.items[i]);
    if (check_paths("sandbox_read", &config->sandbox_read, error) ||
        check_paths("sandbox_write", &config->sandbox_write, error))
        return error->code;
    return CLS_OK;
}

const char *confinement_describe(const struct config *config) {
    static char text[256];
    if (!config->sandbox)
        return "off";
    char landlock[32] = "no Landlock";
    if (landlock_of_kernel()->abi)
        snprintf(landlock, sizeof landlock, "Landlock %d", landlock_of_kernel()->abi);
    snprintf(text, sizeof text, "%s, %sseccomp, no new privileges%s%.64s", landlock,
             sandbox_has_seccomp() ? "" : "no ", geteuid() ? "" : ", as ",
             geteuid() ? "" : config->sandbox_user);
    return text;
}

/* The pattern that lets workers into `path`, or NULL. */
static const char *opens(struct strs patterns, const char *path) {
    char real[PATH_MAX], real_pattern[PATH_MAX];
    if (realpath(path, real))
        path = real;
    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern =
            realpath(patterns.items[i], real_pattern) ? real_pattern : patterns.items[i];
        if (!strcmp(pattern, "/") || !fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR))
            return patterns.items[i];
    }
    return NULL;
}

const char *confinement_shortfall(const struct config *config) {
    static struct path text;
    if (!config->sandbox || config->allow_weak_sandbox)
        return NULL;
    const struct landlock *landlock = landlock_of_kernel();
    if (!landlock->abi) {
        text = path_format("%s (to get it, %s)", landlock->absence, landlock->fix);
        return text.text;
    }
    if (!sandbox_has_seccomp())
        return "this kernel has no seccomp filters";
    /* Root's files are closed to its workers by their owner as well. */
    const struct path secrets[] = {paths_state_dir(config), paths_cache_dir(config),
                                   certificate_files(config).key};
    for (size_t i = 0; i < COUNT_OF(secrets) && geteuid(); i++) {
        const char *pattern = opens(list_readable(config, ""), secrets[i].text);
        if (pattern || (pattern = opens(list_writable(config), secrets[i].text))) {
            text = path_format("%s lies in %s, which workers may read", secrets[i].text, pattern);
            return text.text;
        }
    }
    return NULL;
}
