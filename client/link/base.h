/* What every part of the library uses: the thread's error, and callers' option structs. */
#pragma once

#include "common/os/thread.h"
#include "protocol/wire/message.h"

#include <clserve.h>

/* What cls_error() reads. Internal functions fill it directly. */
struct error *thread_error(void);
#define fail(code, ...) error_set(thread_error(), code, __VA_ARGS__)
#define fail_opencl(code, opencl, ...) error_set_opencl(thread_error(), code, opencl, __VA_ARGS__)
#define fail_no_memory() error_no_memory(thread_error())
#define fail_null(what) fail(CLS_E_INVALID, "%s: %s is NULL", __func__, what)
/* Puts a log under the thread's error. */
void thread_error_append(struct bytes log);

/* Copies a caller's options, which may be NULL, older or newer, over `size` bytes at `out`. */
cls_status options_read(void *out, size_t size, const void *given);

/* Refuses a flag above `last`, which only a later release could honour. */
cls_status flags_check(uint64_t flags, uint64_t last);

/* Starts a thread that receives none of the program's signals. */
cls_status thread_start(pthread_t *thread, void *(*main)(void *), void *argument);
