/* The folder where the client keeps what it can do without: CLSERVE_CACHE_DIR, or else `clserve` in
 * XDG_CACHE_HOME or ~/.cache, and on Windows in LOCALAPPDATA. */
#pragma once

#include "common/base/buffer.h"

/* The path of the folder `name` in it, which this creates if need be. The caller frees it. NULL if
 * there is no such folder that belongs to this user and that no other can use. */
char *user_cache_folder(const char *name);

struct user_cache_limits {
    size_t files, bytes;
};

/* These take files in a folder below such a one, and are safe beside other threads and processes.
 */

/* Appends the file's bytes, and marks it as used. False if it cannot be read, or is over `limit`.
 */
bool user_cache_read(const char *path, struct buffer *bytes, size_t limit);
/* Replaces the file in one step, or leaves it. Creates its folder, and keeps that within the limits
 * by deleting the files that have gone unused the longest. */
void user_cache_write(const char *path, const void *bytes, size_t size,
                      struct user_cache_limits limits);
void user_cache_remove(const char *path);
