/* The folder where the client keeps what it can do without: CLSERVE_CACHE_DIR, or else `clserve` in
 * XDG_CACHE_HOME or ~/.cache. */
#pragma once

/* The path of the folder `name` in it, which this creates if need be. The caller frees it. NULL if
 * there is no such folder that belongs to this user and that no other can use. */
char *user_cache_folder(const char *name);
