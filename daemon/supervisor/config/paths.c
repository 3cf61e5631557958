/* Where the daemon's files are, and making them. */
#include "paths.h"

#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

struct path path_format(const char *format, ...) {
    struct path path;
    va_list args;
    va_start(args, format);
    if ((size_t)vsnprintf(path.text, sizeof path.text, format, args) >= sizeof path.text)
        path.text[0] = '\0';
    va_end(args);
    return path;
}

/* Without HOME this asks the directory service, so it is asked once. */
struct path paths_home(void) {
    static struct path home;
    if (!*home.text)
        uv_os_homedir(home.text, &(size_t){sizeof home.text});
    return home;
}

/* clserve's folder under an XDG base directory. */
static struct path user_dir(const char *variable, const char *under_home) {
    const char *base = getenv(variable);
    if (base && *base == '/')
        return path_format("%s/clserve", base);
    return path_format("%s/%s/clserve", paths_home().text, under_home);
}

/* Workers have their own current folder. */
static struct path absolute(const char *path) {
    char here[PATH_MAX];
    return *path == '/' || !getcwd(here, sizeof here) ? path_format("%s", path)
                                                      : path_format("%s/%s", here, path);
}

static bool is_service;
static const char *host;

void paths_use_system(void) {
    is_service = true;
}

void paths_use_host(const char *name) {
    host = name;
}

bool paths_are_system(void) {
    return is_service || (!geteuid() && !host);
}

struct path paths_config_file(void) {
    return path_format("%s/clserved.conf", paths_are_system()
                                               ? "/etc/clserve"
                                               : user_dir("XDG_CONFIG_HOME", ".config").text);
}

static struct path state_root(const struct config *config) {
    if (*config->state_dir)
        return absolute(config->state_dir);
    return paths_are_system() ? absolute("/var/lib/clserve")
                              : user_dir("XDG_STATE_HOME", ".local/state");
}

struct path paths_state_dir(const struct config *config) {
    return host ? path_format("%s/hosts/%s", state_root(config).text, host) : state_root(config);
}

static struct path cache_root(const struct config *config) {
    if (*config->cache_dir)
        return absolute(config->cache_dir);
    if (is_service)
        return absolute("/var/cache/clserve");
    return *config->state_dir ? path_format("%s/cache", paths_state_dir(config).text)
                              : user_dir("XDG_CACHE_HOME", ".cache");
}

/* Root's workers change account in the sandbox, and a cache has one owner. */
struct path paths_cache_dir(const struct config *config) {
    return path_format("%s%s", cache_root(config).text,
                       config->sandbox || geteuid() ? "" : "/unconfined");
}

struct path paths_program(const char *name) {
    char self[PATH_MAX] = "/";
    uv_exepath(self, &(size_t){sizeof self});
    *strrchr(self, '/') = '\0';
    return path_format("%s/../libexec/clserve/%s", self, name);
}

cls_status paths_make_dir(const char *path, mode_t mode, struct error *error) {
    struct path walk = path_format("%s/", path);
    for (char *slash = walk.text + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (mkdir(walk.text, mode) && errno != EEXIST)
            return error_set(error, CLS_E_SYSTEM, "cannot create the folder %s: %s", walk.text,
                             strerror(errno));
    }
    return CLS_OK;
}

/* `publish` gives the finished file its name. */
static int store_file(const char *path, const void *bytes, size_t size,
                      int (*publish)(const char *, const char *)) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ENAMETOOLONG;
    struct path folder = path_format("%.*s", (int)(slash - path), path);
    struct path temporary = path_format("%s/.new-XXXXXX", folder.text);
    struct error ignored;
    int fd = paths_make_dir(folder.text, 0700, &ignored) ? -1 : mkostemp(temporary.text, O_CLOEXEC);
    if (fd < 0)
        return errno;
    errno = ENOSPC; /* what a short write means */
    bool stored =
        write(fd, bytes, size) == (ssize_t)size && !fsync(fd) && !publish(temporary.text, path);
    int problem = stored ? 0 : errno;
    close(fd);
    unlink(temporary.text);
    return problem;
}

int paths_create_file(const char *path, const void *bytes, size_t size) {
    return store_file(path, bytes, size, link);
}

int paths_replace_file(const char *path, const void *bytes, size_t size) {
    return store_file(path, bytes, size, rename);
}
