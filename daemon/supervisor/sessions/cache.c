/* Makes the caches, and keeps each within its limits. Folders are walked off the loop, and only
 * after the file system has filled by enough to matter. */
#include "cache.h"

#include "cache_walk.h"
#include "common/base/text.h"
#include "daemon/common/store.h"
#include "daemon/supervisor/access/user.h"
#include "worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define USER_PREFIX "user-"
#define KEY_FILE "store-key"
#define TICK_MS 500
#define MAX_TICKS_UNMEASURED 600
#define TICKS_WHILE_OVERSIZE 10
/* No compiler writes this much in the seconds before an entry can be deleted. */
#define LEAST_RUNAWAY_BYTES (64 * MIB)
#define MAX_RUNAWAYS 16 /* dealt with after one walk */
/* A disk is too full for a build with less than this, or than this part of a small disk. */
#define BUILD_ROOM_BYTES (16 * MIB)
#define BUILD_ROOM_PARTS 32

static struct {
    uv_timer_t timer;
    uv_work_t work;
    bool walking;
    unsigned ticks_left;
    uint64_t free_bytes, free_files, filled;
    uint64_t filled_since_stores; /* which have far more files, and are walked less often */
    /* The walking thread's own while `walking`. */
    struct path root;
    uint64_t limit;
    uint64_t store_size, keep_free;
    bool walks_stores;
    bool has_stored; /* some store is not empty */
    struct {
        char name[NAME_MAX + 1];
        uint64_t bytes;
    } runaways[MAX_RUNAWAYS];
    size_t runaway_count;
    bool is_oversize; /* some cache still is */
} caches;

static void shed(int root, const char *name) {
    uint64_t bytes = cache_shed(root, name, caches.limit);
    caches.is_oversize |= bytes > caches.limit;
    if (bytes <= caches.limit + GREATER(caches.limit, LEAST_RUNAWAY_BYTES) ||
        caches.runaway_count == MAX_RUNAWAYS)
        return;
    snprintf(caches.runaways[caches.runaway_count].name, NAME_MAX + 1, "%s", name);
    caches.runaways[caches.runaway_count++].bytes = bytes;
}

/* On a disk that is short of room, each store gives up half of what it has. */
static void shed_store(int root, const char *name) {
    bool is_short = store_room(caches.root.text, caches.keep_free) < 0;
    caches.has_stored |= cache_shed_store(root, name, caches.store_size, is_short);
}

static void walk_all(uv_work_t *work) {
    DIR *root = opendir(caches.root.text);
    caches.runaway_count = 0;
    caches.is_oversize = false;
    caches.has_stored &= !caches.walks_stores;
    for (const struct dirent *entry; root && (entry = readdir(root));) {
        if (text_starts_with(entry->d_name, CACHE_DISCARDED_PREFIX))
            cache_delete(dirfd(root), entry->d_name);
        if (!text_starts_with(entry->d_name, USER_PREFIX))
            continue;
        shed(dirfd(root), entry->d_name);
        if (caches.walks_stores)
            shed_store(dirfd(root), entry->d_name);
    }
    if (root)
        closedir(root);
}

static void discard(const struct config *config, const char *folder) {
    rename(folder,
           path_format("%s/%s", paths_cache_dir(config).text, cache_discarded_name().text).text);
    caches.ticks_left = 0;
}

/* Only a kernel that writes files itself gets this far. */
static void stop_runaway(struct supervisor *supervisor, const char *name, uint64_t bytes) {
    const struct user *user = user_by_id(&supervisor->users, name + strlen(USER_PREFIX));
    if (!user)
        return;
    struct error error;
    error_format(&error, CLS_E_LIMIT, 0,
                 "the compiler cache of %s grew to %s within seconds; cache_size is %s", user->name,
                 text_size(bytes).text, text_size(caches.limit).text);
    log_line(LEVEL_INFO, "%s, so it is emptied", error.text);
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (worker->user == user)
            worker_kill(worker, user->admission.sessions ? &error : NULL);
    discard(&supervisor->config, path_format("%s/%s", caches.root.text, name).text);
}

static void after_walk(uv_work_t *work, int status) {
    struct supervisor *supervisor = caches.timer.data;
    caches.walking = false;
    if (caches.is_oversize)
        caches.ticks_left = TICKS_WHILE_OVERSIZE;
    for (size_t i = 0; i < caches.runaway_count && !supervisor->stopping; i++)
        stop_runaway(supervisor, caches.runaways[i].name, caches.runaways[i].bytes);
}

static void note_filling(const char *root) {
    struct statvfs disk;
    if (statvfs(root, &disk))
        return;
    uint64_t free_bytes = (uint64_t)disk.f_bfree * disk.f_frsize;
    uint64_t filled = caches.free_bytes - LESSER(caches.free_bytes, free_bytes);
    filled += (caches.free_files - LESSER(caches.free_files, disk.f_ffree)) * CACHE_FILE_BYTES;
    caches.filled += filled;
    caches.filled_since_stores += filled;
    caches.free_bytes = free_bytes;
    caches.free_files = disk.f_ffree;
}

/* A store leaves twice the room that the spool does, so it is the first to give way. */
static uint64_t room_to_leave(const struct config *config) {
    return 4 * config->cache_size;
}

static bool stores_need_walk(void) {
    bool may_hold_room = caches.has_stored || caches.filled_since_stores;
    return (caches.store_size && caches.filled_since_stores > caches.store_size / 16) ||
           (may_hold_room && store_room(caches.root.text, caches.keep_free) < 0);
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    if (caches.walking || supervisor->stopping)
        return;
    caches.root = paths_cache_dir(&supervisor->config);
    caches.limit = supervisor->config.cache_size;
    note_filling(caches.root.text);
    caches.store_size = supervisor->config.store_size;
    caches.keep_free = room_to_leave(&supervisor->config);
    caches.walks_stores = !caches.ticks_left-- || stores_need_walk();
    if (caches.walks_stores) {
        caches.filled_since_stores = 0;
        caches.ticks_left = MAX_TICKS_UNMEASURED;
    }
    if (caches.walks_stores || caches.filled > caches.limit / 16) {
        caches.filled = 0;
        caches.walking = !uv_queue_work(supervisor->loop, &caches.work, walk_all, after_walk);
    } else if (list_empty(&supervisor->workers) && !caches.is_oversize) {
        uv_timer_stop(timer);
    }
}

/* If it cannot be kept, or is deleted, stores start afresh with the next daemon. */
static const struct digest *master_key(const struct config *config) {
    static struct digest key;
    static bool is_known;
    if (is_known)
        return &key;
    struct path path = path_format("%s/" KEY_FILE, paths_cache_dir(config).text);
    struct buffer stored = {0};
    if (uv_random(NULL, NULL, &key, sizeof key, 0, NULL))
        return NULL;
    if (access(path.text, F_OK))
        paths_create_file(path.text, &key, sizeof key);
    if (!buffer_read_file(&stored, path.text, sizeof key) && stored.size == sizeof key)
        memcpy(&key, stored.data, sizeof key);
    else
        paths_replace_file(path.text, &key, sizeof key);
    buffer_release(&stored);
    is_known = true;
    return &key;
}

const struct msg_store_setup *cache_store_setup(const struct config *config,
                                                const struct user *user) {
    static struct msg_store_setup setup;
    static struct digest key;
    const struct digest *master = user && config->store_size ? master_key(config) : NULL;
    if (!master)
        return NULL;
    struct digest both[] = {*master, digest_of(user->id, strlen(user->id))};
    key = digest_of(both, sizeof both);
    setup = (struct msg_store_setup){{&key, sizeof key}, config->store_size, room_to_leave(config)};
    return &setup;
}

void cache_configure(void) {
    caches.ticks_left = 0;
    if (caches.timer.data)
        uv_timer_start(&caches.timer, on_tick, 0, TICK_MS);
}

bool cache_disk_is_full(const struct config *config) {
    struct statvfs disk;
    if (statvfs(paths_cache_dir(config).text, &disk) || !disk.f_blocks)
        return false;
    uint64_t size = (uint64_t)disk.f_blocks * disk.f_frsize;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    return available < LESSER(BUILD_ROOM_BYTES, size / BUILD_ROOM_PARTS) ||
           (disk.f_files && !disk.f_favail);
}

cls_status cache_prepare(struct supervisor *supervisor, const struct user *user, uid_t owner,
                         struct path *folder, struct error *error) {
    struct path root = paths_cache_dir(&supervisor->config);
    *folder = path_format("%s/%s%s", root.text, user ? USER_PREFIX : "probe", user ? user->id : "");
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
