/* The client's cache folder. */
#include "user_cache.h"

#include "files.h"
#include "path.h"

#include <stdlib.h>

static bool put_root(struct buffer *path) {
    const char *own = getenv("CLSERVE_CACHE_DIR");
    if (own && *own) {
        buffer_printf(path, "%s", own);
        return true;
    }
    files_find_caches(path);
    if (path->size)
        buffer_printf(path, "/clserve");
    return path->size > 0;
}

char *user_cache_folder(const char *name) {
    struct buffer path = {0};
    if (put_root(&path)) {
        buffer_printf(&path, "/%s", name);
        files_make_folders(buffer_text(&path), files_make_private_folder);
        if (files_is_private_folder(buffer_text(&path)))
            return path.data;
    }
    buffer_release(&path);
    return NULL;
}

static int newest_first(const void *a, const void *b) {
    const struct listed_file *left = a, *right = b;
    return (left->used < right->used) - (left->used > right->used);
}

static void trim(const char *folder, struct user_cache_limits limits) {
    struct buffer found = {0};
    files_list(folder, &found);
    struct listed_file *files = (void *)found.data;
    size_t count = found.size / sizeof *files, bytes = 0;
    if (count)
        qsort(files, count, sizeof *files, newest_first);
    for (size_t i = 0; i < count; i++) {
        char path[PATH_MAX + sizeof files->name];
        if ((bytes += files[i].size) <= limits.bytes && i < limits.files)
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, files[i].name);
        path_remove(path);
    }
    buffer_release(&found);
}

void user_cache_write(const char *path, const void *bytes, size_t size,
                      struct user_cache_limits limits) {
    char folder[PATH_MAX], temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary)
        return;
    path_folder(path, folder, sizeof folder);
    files_make_folders(folder, files_make_private_folder);
    FILE *file = path_create_unique(temporary);
    if (!file)
        return;
    bool is_written = fwrite(bytes, 1, size, file) == size;
    if (fclose(file) || !is_written || !files_rename(temporary, path))
        path_remove(temporary);
    trim(folder, limits);
}

void user_cache_remove(const char *path) {
    path_remove(path);
}
