/* Measures and thins out caches.
 *
 * Drivers keep each program in a file or folder two levels down, and may abort on half of one. So
 * that is an entry here, and it goes whole, by a rename. */
#include "cache_walk.h"

#include "common/base/buffer.h"
#include "daemon/common/store.h"
#include "protocol/wire/bounds.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#define MAX_DEPTH 256
#define MAX_ENTRIES 262144
#define TOO_LARGE (UINT64_MAX >> 12)
/* An entry that has changed this lately may belong to a build that is under way. */
#define YOUNG_SECONDS 10
/* Otherwise the uploads of a user who has gone would stay for ever. */
#define STORED_SECONDS ((time_t)30 * 24 * 3600)

struct extent {
    uint64_t bytes;
    time_t changed; /* the latest of its files */
};

struct entry {
    char *folder, *name;
    struct extent extent;
};

struct path cache_discarded_name(void) {
    static _Atomic unsigned count;
    return path_format(CACHE_DISCARDED_PREFIX "%llu-%u", (unsigned long long)uv_hrtime(), count++);
}

static DIR *open_folder(int parent, const char *name) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (fd >= 0 && !folder)
        close(fd);
    return folder;
}

/* NULL at the end, where it closes the folder. */
static const char *next_name(DIR *folder) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    if (folder)
        closedir(folder);
    return NULL;
}

static void add_extent(struct extent *sum, struct extent part) {
    sum->bytes = LESSER(sum->bytes + part.bytes, TOO_LARGE);
    sum->changed = GREATER(sum->changed, part.changed);
}

static struct extent measure(int parent, const char *name, int depth) {
    struct stat file;
    if (fstatat(parent, name, &file, AT_SYMLINK_NOFOLLOW))
        return (struct extent){0};
    struct extent extent = {GREATER((uint64_t)file.st_blocks * 512, CACHE_FILE_BYTES),
                            file.st_mtime};
    if (!S_ISDIR(file.st_mode))
        return extent;
    if (depth == MAX_DEPTH || (file.st_mode & S_IRWXU) != S_IRWXU)
        return (struct extent){TOO_LARGE, file.st_mtime};
    DIR *folder = open_folder(parent, name);
    for (const char *inner; (inner = next_name(folder));)
        add_extent(&extent, measure(dirfd(folder), inner, depth + 1));
    return extent;
}

static void delete_tree(int root, int parent, const char *name, int depth) {
    if (!unlinkat(parent, name, 0) || (errno != EISDIR && errno != EPERM))
        return;
    fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    if (depth == MAX_DEPTH) {
        renameat(parent, name, root, cache_discarded_name().text);
        return;
    }
    DIR *folder = open_folder(parent, name);
    for (const char *inner; (inner = next_name(folder));)
        delete_tree(root, dirfd(folder), inner, depth + 1);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void cache_delete(int root, const char *name) {
    delete_tree(root, root, name, 0);
}

/* Lists one entry of `parent`, which is the cache's folder of that name. Returns its size. */
static uint64_t list_entry(struct buffer *entries, int parent, const char *folder,
                           const char *name) {
    struct entry entry = {.extent = measure(parent, name, 2)};
    if (entries->size / sizeof entry < MAX_ENTRIES && buffer_reserve(entries, sizeof entry) &&
        (entry.folder = malloc(strlen(folder) + strlen(name) + 2))) {
        entry.name = stpcpy(entry.folder, folder) + 1;
        stpcpy(entry.name, name);
        buffer_append(entries, &entry, sizeof entry);
    }
    return entry.extent.bytes;
}

/* Returns the size of the whole cache, without the folder `skipped`. */
static uint64_t list_entries(int cache, const char *skipped, struct buffer *entries) {
    uint64_t total = 0;
    DIR *top = open_folder(cache, ".");
    for (const char *name; (name = next_name(top));) {
        DIR *folder = faccessat(cache, name, X_OK, AT_EACCESS) ? NULL : open_folder(cache, name);
        if (folder && !strcmp(name, skipped)) {
            closedir(folder);
            continue;
        }
        uint64_t bytes = folder ? CACHE_FILE_BYTES : list_entry(entries, cache, ".", name);
        for (const char *inner; (inner = next_name(folder));) {
            bytes += list_entry(entries, dirfd(folder), name, inner);
            bytes = LESSER(bytes, TOO_LARGE);
        }
        total = LESSER(total + bytes, TOO_LARGE);
    }
    return total;
}

static int compare_ages(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return (a->extent.changed > b->extent.changed) - (a->extent.changed < b->extent.changed);
}

static bool delete_entry(int root, int cache, const struct entry *entry) {
    struct path discarded = cache_discarded_name();
    int folder = openat(cache, entry->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool moved = folder >= 0 && !renameat(folder, entry->name, root, discarded.text);
    if (folder >= 0)
        close(folder);
    if (moved)
        cache_delete(root, discarded.text);
    return moved;
}

/* Deletes entries that last changed before `before`, oldest first, until `*total` is `wanted`,
 * and all from before `expiry`. Releases the list, and returns how many entries are left. */
static size_t delete_oldest(int root, int cache, struct buffer *list, uint64_t *total,
                            uint64_t wanted, time_t before, time_t expiry) {
    struct entry *entries = (void *)list->data;
    size_t count = list->size / sizeof *entries, left = count;
    if (count)
        qsort(entries, count, sizeof *entries, compare_ages);
    for (size_t i = 0; i < count; i++) {
        time_t changed = entries[i].extent.changed;
        bool must_go = changed < expiry || (*total > wanted && changed < before);
        if (must_go && delete_entry(root, cache, &entries[i])) {
            *total -= LESSER(*total, entries[i].extent.bytes);
            left--;
        }
        free(entries[i].folder);
    }
    buffer_release(list);
    return left;
}

/* More is freed than is needed, so that the next entry does not trigger another eviction. */
static uint64_t size_to_keep(uint64_t total, uint64_t limit) {
    return total > limit ? limit / 4 * 3 : total;
}

uint64_t cache_shed(int root, const char *name, uint64_t limit) {
    int cache = openat(root, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (cache < 0)
        return 0;
    struct buffer list = {0};
    uint64_t total = list_entries(cache, STORE_FOLDER, &list);
    delete_oldest(root, cache, &list, &total, size_to_keep(total, limit),
                  time(NULL) - YOUNG_SECONDS, 0);
    close(cache);
    return total;
}

bool cache_shed_store(int root, const char *name, uint64_t limit, bool halves) {
    int store = openat(root, path_format("%s/" STORE_FOLDER, name).text,
                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (store < 0)
        return false;
    struct buffer list = {0};
    uint64_t total = list_entries(store, "", &list);
    uint64_t wanted = LESSER(size_to_keep(total, limit), halves ? total / 2 : total);
    size_t left =
        delete_oldest(root, store, &list, &total, wanted, LONG_MAX, time(NULL) - STORED_SECONDS);
    close(store);
    return left > 0;
}
