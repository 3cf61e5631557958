/* Creates storage, and gives it memory on a device. */
#pragma once

#include "daemon/worker/core/context.h"
#include "daemon/worker/core/storage.h"

#define MAX_FILL_BYTES (1024 * MIB)

/* With one reference, and no memory yet. */
struct storage *storage_create(struct session *session, struct context *context);
/* For a command's step: reserves and allocates `size` bytes, as zeros. Blocks. */
enum step storage_allocate(struct command *command, struct storage *storage, uint64_t size);
/* The same for storage that may hold what this session has released. If the command `writes_all` of
 * it, it may hold anything. */
enum step storage_allocate_unzeroed(struct command *command, struct storage *storage, uint64_t size,
                                    bool writes_all);
/* Makes the driver's buffer for storage that has been charged, as zeros after its first `written`
 * bytes. Blocks, and runs without the session's lock. */
cls_status storage_open(const struct session *session, struct storage *storage, uint64_t written,
                        struct error *error);
/* Whether kernels of a command that has let go of it may still use it. */
bool storage_is_in_flight(const struct session *session, const struct storage *storage);
/* Enqueues the fill on its context's service queue. */
cl_int storage_start_zeroing(const struct storage *storage);

/* `pattern.size` is a power of two, and `offset` is below MAX_FILL_BYTES. NVIDIA's fill goes out of
 * bounds from an offset of 2^31, so later pieces are copies of the first. */
cl_int enqueue_fill(cl_command_queue queue, cl_mem memory, struct bytes pattern, uint64_t offset,
                    uint64_t size, cl_event *event);
