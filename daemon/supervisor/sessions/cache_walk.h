/* Measures and thins out caches. These calls block on the disk.
 *
 * A worker chose all that is in a cache, so no link is followed, and what is too deep or unreadable
 * counts as too large. */
#pragma once

#include "daemon/supervisor/config/paths.h"

#include <stdint.h>

#define CACHE_DISCARDED_PREFIX "discarded-"
/* The least that a file or folder counts as. */
#define CACHE_FILE_BYTES 4096

/* A name in the caches' folder that is in use by nobody. What has one is deleted at the next walk.
 */
struct path cache_discarded_name(void);
void cache_delete(int root, const char *name);
/* If the cache `name` is over `limit`, deletes its oldest entries, except those that a build may
 * still be writing. Returns the size of what is left. Its store is neither counted nor touched. */
uint64_t cache_shed(int root, const char *name, uint64_t limit);
/* The same for its store, which with `halves` loses at least half, and always what has long been
 * unused. Returns whether any entry is left. */
bool cache_shed_store(int root, const char *name, uint64_t limit, bool halves);
