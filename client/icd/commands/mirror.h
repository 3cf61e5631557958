/* On a device that works in the host's memory, the memory of CL_MEM_USE_HOST_PTR is the object, and
 * so is mapped memory. Programs read and write it between commands, with no map or unmap. Here the
 * device has a copy, a mirror. The program's changes go to it before each command, and its own come
 * back whenever the program learns that one has ended. */
#pragma once

#include "memory.h"

/* Whether the context's devices are such. */
bool mirrors_are_needed(cl_context context);
/* Makes a root mirrored for good. Unless its contents are unsent, the device's bytes count. */
cls_status mirror_open(cl_mem root);
/* The bytes to send as its first contents. */
const void *mirror_fill(cl_mem root);
/* Brings back what its last commands write. True if that must wait for a user event; `then` is
 * called with the root afterwards. */
bool mirror_postpone(cl_mem root, void (*then)(void *));
void mirror_close(cl_mem root);
/* Fails if the program's memory lacks bytes because the device's are not valid. */
cls_status mirror_check(cl_mem root);

/* Call it when the program is about to learn that work has ended. */
cls_status mirrors_pull(cl_context context);
/* Whether the program's memory has all that commands write to mirrors. */
bool mirrors_are_idle(cl_context context);
/* cls_event_signal, after sending the changes that the waiting commands must see. */
cls_status mirrors_signal(cl_context context, cls_event *event, cl_int status);

/* Sends the changes that a command must see. If it sets work->mirrored, the command needs an event,
 * and the mirrors stay locked until mirrors_end_work. `must_pause`: the command uses bytes that
 * earlier work writes by another way, so the host must pull and push between the two. */
cls_status mirrors_begin_work(struct work *work, bool *must_pause);
void mirrors_end_work(struct work *work, bool submitted, cls_event *sent);
