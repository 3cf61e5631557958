/* The lifetime of a memory object's copy on the host, which maps and unmaps use. */
#pragma once

#include "memory.h"

/* Waits for the maps and unmaps that use the program's memory. True if one is still under way;
 * `then` is called with the root once that ends. */
bool map_postpone(cl_mem root, void (*then)(void *));
/* Call it before each command but a map or unmap. Mirrors a root that is used while it is mapped.
 */
cls_status map_share(const struct touch *touch);
void map_release(cl_mem memory);
