/* Moves bytes between a device and the swap files. */
#include "mover.h"

#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "common/os/thread.h"
#include "daemon/spool/files.h"
#include "image.h"
#include "pin.h"

#include <errno.h>

#define MAX_LANES 12
/* A driver that has not moved a block for this long is taken to be waiting for a kernel. */
#define PATIENCE (5 * SECOND)

struct lane {
    struct mover *mover;
    pthread_t thread;
    cl_command_queue queue;
    cl_mem pin;
    char *block; /* and after it a second, to compare with */
    atomic_bool is_in_driver;
};

struct mover {
    cl_context context; /* retained; NULL until a move has needed one */
    const struct device *device;
    struct lane lanes[MAX_LANES];

    /* The present move. */
    struct move move;
    struct swap_report *report;
    const char *mapped; /* the storage's own memory, or NULL */
    char *target;       /* the place that it goes to, if that is mapped */
    _Atomic uint64_t next, done, read_sum, written_sum;
    atomic_int problem, result; /* an errno value, and the driver's code */
    atomic_bool differs, must_stop;
};

void mover_destroy(struct mover *mover) {
    if (!mover)
        return;
    for (struct lane *lane = mover->lanes; lane < mover->lanes + MAX_LANES; lane++) {
        if (lane->pin)
            clReleaseMemObject(lane->pin);
        if (lane->queue)
            clReleaseCommandQueue(lane->queue);
        pages_unmap(lane->block, 2 * SWAP_BLOCK_BYTES);
    }
    if (mover->context)
        clReleaseContext(mover->context);
    free(mover);
}

static bool uses_device(const struct move *move) {
    return !move->from.space || !move->to.space;
}

static cl_int open_lane(struct lane *lane) {
    const struct move *move = &lane->mover->move;
    const struct device *device = move->storage->device;
    bool gains_by_pin = move->storage->bytes >= SWAP_BLOCK_BYTES && !move->is_wary &&
                        strcmp(device->about.type, "cpu") != 0;
    struct error ignored;
    cl_int result = CL_SUCCESS;
    if (!lane->queue)
        lane->queue = clCreateCommandQueue(lane->mover->context, device->id, 0, &result);
    if (!lane->pin && gains_by_pin)
        pin_memory(move->storage->object.context, lane->block, SWAP_BLOCK_BYTES, &lane->pin,
                   &ignored);
    return result;
}

static cl_int ask_driver(struct lane *lane, bool writes, uint64_t at, size_t size) {
    const struct storage *storage = lane->mover->move.storage;
    cl_int result = open_lane(lane);
    if (result)
        return result;
    if (storage->is_image) {
        const uint64_t *sizes = ((const struct image *)storage->owner)->type.size;
        struct span whole = {.array = storage->owner,
                             .box = {.region = {sizes[0], sizes[1], sizes[2]}}};
        result = box_transfer(lane->queue, writes, &whole, at, size, lane->block, false, NULL);
    } else if (writes) {
        result = clEnqueueWriteBuffer(lane->queue, storage->memory, CL_FALSE, at, size, lane->block,
                                      0, NULL, NULL);
    } else {
        result = clEnqueueReadBuffer(lane->queue, storage->memory, CL_FALSE, at, size, lane->block,
                                     0, NULL, NULL);
    }
    cl_int finished = clFinish(lane->queue);
    return result ? result : finished;
}

static bool exchange_with_device(struct lane *lane, bool writes, uint64_t at, size_t size) {
    lane->is_in_driver = true;
    cl_int result = ask_driver(lane, writes, at, size);
    lane->is_in_driver = false;
    if (result)
        lane->mover->result = result;
    return !result;
}

static bool note_problem(struct mover *mover, bool has_succeeded) {
    if (!has_succeeded)
        mover->problem = errno;
    return has_succeeded;
}

static bool fetch_block(struct lane *lane, uint64_t at, size_t size) {
    struct mover *mover = lane->mover;
    const struct move_end *from = &mover->move.from;
    if (from->space)
        return note_problem(
            mover, space_read_block(from->space, &from->place, at, lane->block, &mover->read_sum));
    if (mover->mapped)
        return memcpy(lane->block, mover->mapped + at, size);
    return exchange_with_device(lane, false, at, size);
}

static bool deliver_block(struct lane *lane, uint64_t at, size_t size) {
    struct mover *mover = lane->mover;
    const struct move_end *to = &mover->move.to;
    char *other = lane->block + SWAP_BLOCK_BYTES;
    if (!to->space) {
        mover->report->read += size;
        return exchange_with_device(lane, true, at, size);
    }
    if (mover->target) {
        mover->report->written += size;
        space_write_mapped(mover->target, &to->place, at, lane->block);
        return true;
    }
    if (!mover->move.only_compares) {
        mover->report->written += size;
        return note_problem(
            mover, space_write_block(to->space, &to->place, at, lane->block, &mover->written_sum));
    }
    mover->report->compared += size;
    bool is_same = spool_read_at(to->space->fd, other, size, to->place.offset + at) &&
                   !memcmp(lane->block, other, size);
    if (!is_same)
        mover->differs = true;
    return is_same;
}

static void *run_lane(void *argument) {
    struct lane *lane = argument;
    struct mover *mover = lane->mover;
    uint64_t bytes = mover->move.storage->bytes;
    if (!lane->block)
        lane->block = allocated(pages_map(2 * SWAP_BLOCK_BYTES, true));
    for (uint64_t at;
         !mover->must_stop && (at = atomic_fetch_add(&mover->next, SWAP_BLOCK_BYTES)) < bytes;) {
        size_t size = LESSER(bytes - at, SWAP_BLOCK_BYTES);
        if (!fetch_block(lane, at, size) || !deliver_block(lane, at, size))
            mover->must_stop = true;
        mover->done += size;
    }
    return NULL;
}

/* False if the lane is stuck in the driver. */
static bool join_warily(struct lane *lane) {
    for (uint64_t done = NEVER; done != lane->mover->done || !lane->is_in_driver;) {
        done = lane->mover->done;
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += PATIENCE / SECOND;
        if (!pthread_timedjoin_np(lane->thread, NULL, &until))
            return true;
    }
    return false;
}

static bool run_lanes(struct mover *mover) {
    bool is_wary = mover->move.is_wary;
    uint64_t blocks = (mover->move.storage->bytes + SWAP_BLOCK_BYTES - 1) / SWAP_BLOCK_BYTES;
    size_t count = LESSER(LESSER(blocks, thread_cores()), MAX_LANES), first = is_wary ? 0 : 1;
    size_t started = first;
    thread_unbind();
    while (started < count &&
           !pthread_create(&mover->lanes[started].thread, NULL, run_lane, &mover->lanes[started]))
        started++;
    if (!is_wary || !started)
        run_lane(&mover->lanes[0]);
    for (size_t i = first; i < started; i++)
        if (is_wary ? !join_warily(&mover->lanes[i]) : pthread_join(mover->lanes[i].thread, NULL))
            return false;
    return true;
}

/* A CPU's driver runs no command while a kernel has all its threads. */
static const char *map_past_kernel(const struct move *move) {
    const struct storage *storage = move->storage;
    if (!move->is_wary || move->from.space || !storage->device->maps_in_place || storage->is_image)
        return NULL;
    return clEnqueueMapBuffer(storage->object.context->service, storage->memory, CL_FALSE,
                              CL_MAP_READ, 0, storage->bytes, 0, NULL, NULL, NULL);
}

static struct mover *prepare(struct mover *mover, const struct move *move,
                             struct swap_report *report) {
    cl_context context = move->storage->object.context->handle;
    bool is_for_another = mover && mover->context && uses_device(move) &&
                          (mover->context != context || mover->device != move->storage->device);
    if (is_for_another && !move->is_wary)
        mover_destroy(mover);
    if (is_for_another || !mover)
        mover = allocate(sizeof *mover);
    if (!mover->context && uses_device(move)) {
        clRetainContext(mover->context = context);
        mover->device = move->storage->device;
    }
    for (size_t i = 0; i < MAX_LANES; i++)
        mover->lanes[i].mover = mover;
    mover->move = *move;
    mover->report = report;
    mover->mapped = map_past_kernel(move);
    bool writes_blocks =
        move->to.space && !move->only_compares && move->storage->bytes > SWAP_BLOCK_BYTES;
    mover->target = writes_blocks ? space_map(move->to.space, &move->to.place) : NULL;
    mover->next = mover->done = mover->read_sum = mover->written_sum = 0;
    mover->problem = mover->result = 0;
    mover->differs = mover->must_stop = false;
    return mover;
}

cls_status mover_run(struct mover **kept, struct move *move, struct swap_report *report,
                     struct error *error) {
    struct mover *mover = *kept = prepare(*kept, move, report);
    if (!run_lanes(mover)) {
        mover->must_stop = true;
        *kept = NULL;
        return error_set(error, CLS_E_TIMEOUT,
                         "the driver does not give it up while a kernel runs");
    }
    space_unmap(mover->target, &move->to.place);
    move->differs = mover->differs;
    move->to.place.checksum = mover->written_sum;
    if (mover->result)
        return error_from_opencl(error, "a copy to or from the device", mover->result);
    if ((errno = mover->problem))
        return spool_fail(error, move->to.space ? "write its swap file" : "read its swap file");
    if (move->from.space && mover->read_sum != move->from.place.checksum)
        return error_set(error, CLS_E_SYSTEM, "its copy on disk is damaged");
    return CLS_OK;
}
