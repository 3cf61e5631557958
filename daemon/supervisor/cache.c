/* Makes the compiler caches, and discards one that outgrows cache_size.
 *
 * A cache goes whole, since a driver may abort on half an entry, and only once its user has no
 * session, unless it has reached twice the size. Folders are walked off the loop, and only after
 * the file system has filled by enough to matter. */
#include "cache.h"

#include "protocol/text.h"
#include "user.h"
#include "worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define USER_PREFIX "user-"
#define DISCARDED_PREFIX "discarded-"
#define TICK_MS 500
#define MAX_TICKS_UNMEASURED 600
#define ENTRY_BYTES 4096 /* the least that a file or folder counts as */
#define MAX_DEPTH 256
#define MAX_OVERSIZE 16 /* dealt with after one walk */

static struct {
    uv_timer_t timer;
    uv_work_t work;
    bool walking;
    unsigned ticks_left;
    uint64_t free_bytes, free_files, filled;
    /* The walking thread's own while `walking`. */
    struct path root;
    uint64_t limit;
    struct {
        char name[NAME_MAX + 1];
        uint64_t bytes;
    } oversize[MAX_OVERSIZE];
    size_t oversize_count;
} caches;

/* A name in the root that is in use by nobody. */
static struct path discarded_name(void) {
    static _Atomic unsigned count;
    return path_format(DISCARDED_PREFIX "%llu-%u", (unsigned long long)uv_hrtime(), count++);
}

/* Returns the size of `name`, and removes it if `root` is not -1. A worker chose all that is below,
 * so no link is followed, and what is too deep or unreadable counts as too large. */
static uint64_t walk(int parent, const char *name, int root, int depth) {
    struct stat file;
    if (fstatat(parent, name, &file, AT_SYMLINK_NOFOLLOW))
        return 0;
    uint64_t bytes = GREATER((uint64_t)file.st_blocks * 512, ENTRY_BYTES);
    if (S_ISDIR(file.st_mode) && root >= 0)
        fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    if (S_ISDIR(file.st_mode) && depth == MAX_DEPTH) {
        if (root >= 0)
            renameat(parent, name, root, discarded_name().text);
        return 2 * caches.limit;
    }
    int fd = S_ISDIR(file.st_mode)
                 ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (S_ISDIR(file.st_mode) && (folder ? !(file.st_mode & S_IXUSR) : errno == EACCES))
        bytes = 2 * caches.limit;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            bytes += walk(fd, entry->d_name, root, depth + 1);
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    if (root >= 0)
        unlinkat(parent, name, S_ISDIR(file.st_mode) ? AT_REMOVEDIR : 0);
    return LESSER(bytes, UINT64_MAX >> 12);
}

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static void walk_all(uv_work_t *work) {
    DIR *root = opendir(caches.root.text);
    caches.oversize_count = 0;
    for (const struct dirent *entry; root && (entry = readdir(root));) {
        uint64_t bytes = 0;
        if (starts_with(entry->d_name, DISCARDED_PREFIX))
            walk(dirfd(root), entry->d_name, dirfd(root), 0);
        else if (starts_with(entry->d_name, USER_PREFIX))
            bytes = walk(dirfd(root), entry->d_name, -1, 0);
        if (bytes > caches.limit && caches.oversize_count < MAX_OVERSIZE) {
            snprintf(caches.oversize[caches.oversize_count].name, NAME_MAX + 1, "%s",
                     entry->d_name);
            caches.oversize[caches.oversize_count++].bytes = bytes;
        }
    }
    if (root)
        closedir(root);
}

static void discard(const struct config *config, const char *folder) {
    rename(folder, path_format("%s/%s", paths_cache_dir(config).text, discarded_name().text).text);
    caches.ticks_left = 0;
}

/* False if it has to wait for the user's sessions to end. */
static bool deal_with(struct supervisor *supervisor, const char *name, uint64_t bytes) {
    const struct user *user = user_by_name(supervisor, name + strlen(USER_PREFIX));
    if (!user || (user->sessions && bytes < 2 * caches.limit))
        return false;
    struct error error;
    error_format(&error, CLS_E_LIMIT, 0, "the compiler cache of %s grew to %s; cache_size is %s",
                 user->name, text_size(bytes).text, text_size(caches.limit).text);
    log_line(LEVEL_INFO, "%s, so it is emptied", error.text);
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (worker->user == user)
            worker_kill(worker, user->sessions ? &error : NULL);
    discard(&supervisor->config, path_format("%s/%s", caches.root.text, name).text);
    return true;
}

static void after_walk(uv_work_t *work, int status) {
    struct supervisor *supervisor = caches.timer.data;
    caches.walking = false;
    size_t left = 0;
    for (size_t i = 0; i < caches.oversize_count && !supervisor->stopping; i++)
        if (!deal_with(supervisor, caches.oversize[i].name, caches.oversize[i].bytes))
            caches.oversize[left++] = caches.oversize[i];
    caches.oversize_count = left;
}

static void note_filling(const char *root) {
    struct statvfs disk;
    if (statvfs(root, &disk))
        return;
    uint64_t free_bytes = (uint64_t)disk.f_bfree * disk.f_frsize;
    caches.filled += caches.free_bytes - LESSER(caches.free_bytes, free_bytes);
    caches.filled += (caches.free_files - LESSER(caches.free_files, disk.f_ffree)) * ENTRY_BYTES;
    caches.free_bytes = free_bytes;
    caches.free_files = disk.f_ffree;
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    if (caches.walking || supervisor->stopping)
        return;
    after_walk(NULL, 0);
    caches.root = paths_cache_dir(&supervisor->config);
    caches.limit = supervisor->config.cache_size;
    note_filling(caches.root.text);
    if (!caches.ticks_left-- || caches.filled > caches.limit / 16) {
        caches.filled = 0;
        caches.ticks_left = MAX_TICKS_UNMEASURED;
        caches.walking = !uv_queue_work(supervisor->loop, &caches.work, walk_all, after_walk);
    } else if (list_empty(&supervisor->workers)) {
        uv_timer_stop(timer);
    }
}

cls_status cache_prepare(struct supervisor *supervisor, const struct user *user, uid_t owner,
                         struct path *folder, struct error *error) {
    struct path root = paths_cache_dir(&supervisor->config);
    *folder =
        path_format("%s/%s%s", root.text, user ? USER_PREFIX : "probe", user ? user->name : "");
    /* Drivers run what they find in a cache, so one account never inherits another's. */
    struct stat file;
    if (!lstat(folder->text, &file) && file.st_uid != owner)
        discard(&supervisor->config, folder->text);
    if (paths_make_dir(root.text, 0700, error))
        return error->code;
    /* Another daemon may share the folder, and must never see it with the wrong owner. */
    if (lstat(folder->text, &file)) {
        struct path fresh = path_format("%s/new-XXXXXX", root.text);
        if (!mkdtemp(fresh.text))
            return error_set(error, CLS_E_SYSTEM, "cannot create a compiler cache in %s: %s",
                             root.text, strerror(errno));
        if (owner != geteuid() && chown(fresh.text, owner, (gid_t)-1)) {
            error_format(
                error, CLS_E_SYSTEM, 0,
                "cannot give a folder in %s to sandbox_user: %s; choose another cache_dir, "
                "or where root is the only account, set sandbox = no",
                root.text, strerror(errno));
            rmdir(fresh.text);
            return CLS_E_SYSTEM;
        }
        if (renameat2(AT_FDCWD, fresh.text, AT_FDCWD, folder->text, RENAME_NOREPLACE) &&
            (errno != EINVAL /* NFS */ || rename(fresh.text, folder->text)))
            rmdir(fresh.text);
    }
    if (!caches.timer.data)
        uv_timer_init(supervisor->loop, &caches.timer);
    caches.timer.data = supervisor;
    if (!uv_is_active((uv_handle_t *)&caches.timer))
        uv_timer_start(&caches.timer, on_tick, TICK_MS, TICK_MS);
    return CLS_OK;
}
