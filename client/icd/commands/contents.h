/* A new memory object's allocation and first bytes, for which its creation does not wait. */
#pragma once

#include "memory.h"

/* Creates a root in the worker. Without `wait`, a failure shows when it is used. */
cl_int contents_allocate(cl_mem root, enum op op, void *request, uint64_t *id, bool wait);
/* Sends the bytes of the whole root. They are taken before this returns. */
cls_status contents_send(cl_mem root, const void *pointer);
/* Call it before each command on the root or a part of it. `arrival` gets an event that the command
 * must wait for, which lasts as long as the root, or NULL. */
cls_status contents_prepare(cl_mem root, cls_event **arrival);
void contents_release(cl_mem root);
