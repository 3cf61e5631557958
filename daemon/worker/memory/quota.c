/* Counts a session's memory against the device's size and its user's limits. */
#include "quota.h"
#include "common/base/text.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "pool.h"

#include <unistd.h>

cls_status quota_init(struct session *session, int fd, size_t line, struct error *error) {
    struct quota *quota = session->quota;
    void *ledger;
    if (memfd_map(fd, sizeof *quota->ledger, &ledger, error))
        return error->code;
    close(fd);
    quota->ledger = ledger;
    quota->line = &quota->ledger->lines[line];
    return CLS_OK;
}

void quota_set_limits(struct session *session, const struct msg_limits *limits) {
    for (size_t i = 0; i < session->platform.count; i++)
        session->quota->limits[i] =
            device_memory_limit(session->platform.devices[i].about.memory, limits->device_percent,
                                limits->device_bytes);
    session->quota->shared_bytes = limits->shared_bytes;
}

/* What the user's other sessions hold: of a device's memory or, with NULL, of shared memory. */
static uint64_t held_by_others(const struct quota *quota, const struct device *device) {
    uint64_t total = 0;
    for (size_t i = 0; i < LESSER(quota->ledger->used_lines, MAX_SESSIONS_PER_USER); i++) {
        const struct ledger_line *line = &quota->ledger->lines[i];
        if (line == quota->line)
            continue;
        if (!device)
            total += line->shared_bytes;
        else if (line->platform == quota->line->platform)
            total += line->device_bytes[device->place];
    }
    return total;
}

static void set_used(struct quota *quota, const struct device *device, uint64_t bytes) {
    quota->line->device_bytes[device->place] = quota->used[device->place] = bytes;
}

/* Takes `bytes` of the device if it has that many available. Returns how many it had. */
static uint64_t try_to_take(struct quota *quota, const struct device *device, uint64_t bytes) {
    uint64_t limit = quota->limits[device->place], used = quota->used[device->place];
    set_used(quota, device, used + LESSER(bytes, limit));
    uint64_t others = held_by_others(quota, device);
    uint64_t available = limit - LESSER(limit, used + others);
    if (bytes > available)
        set_used(quota, device, used);
    return available;
}

static enum step park(struct command *command) {
    command->queue->awaits_memory = command->session->queues.memory_awaited = true;
    return STEP_PARKED;
}

static enum step refuse(struct command *command, const struct device *device, uint64_t bytes,
                        uint64_t available) {
    const struct quota *quota = command->session->quota;
    uint64_t limit = quota->limits[device->place];
    if (bytes <= limit - LESSER(limit, quota->used[device->place]))
        quota_blame_others(command);
    struct error error;
    error_format(
        &error, CLS_E_MEMORY, CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "%s were asked for, and %s are available: one user may have %s of the device's %s, "
        "and your other sessions hold %s",
        text_size(bytes).text, text_size(available).text, text_size(limit).text,
        text_size(device->about.memory).text, text_size(held_by_others(quota, device)).text);
    return command_fail(command, &error);
}

enum step quota_reserve(struct command *command, struct storage *storage, uint64_t bytes) {
    struct session *session = command->session;
    const struct context *context = storage->object.context;
    const struct device *roomiest = context->devices[0];
    uint64_t most = 0;
    for (cl_uint i = 0; i < context->device_count; i++) {
        uint64_t available = try_to_take(session->quota, context->devices[i], bytes);
        if (bytes <= available) {
            storage->device = bytes ? context->devices[i] : NULL;
            storage->bytes = bytes;
            return STEP_DONE;
        }
        if (available > most) {
            most = available;
            roomiest = context->devices[i];
        }
    }
    if (bytes - most <= session->objects.released_bytes &&
        (pool_empty(session) || queues_are_working(session)))
        return park(command);
    return refuse(command, roomiest, bytes, most);
}

void quota_move(struct session *session, struct storage *storage, const struct device *device) {
    struct quota *quota = session->quota;
    set_used(quota, storage->device, quota->used[storage->device->place] - storage->bytes);
    set_used(quota, device, quota->used[device->place] + storage->bytes);
    storage->device = device;
}

void quota_blame_others(struct command *command) {
    command->session->report->crowded_out = true;
}

enum step quota_await_disposal(struct command *command) {
    struct session *session = command->session;
    pool_empty(session);
    return list_empty(&session->queues.disposer->pending) ? STEP_DONE : park(command);
}

void quota_unreserve(struct session *session, struct storage *storage) {
    struct quota *quota = session->quota;
    if (storage->device)
        set_used(quota, storage->device, quota->used[storage->device->place] - storage->bytes);
    storage->device = NULL;
    storage->bytes = 0;
}

cls_status quota_reserve_shared(struct session *session, uint64_t bytes, struct error *error) {
    const struct quota *quota = session->quota;
    uint64_t limit = quota->shared_bytes, counted = LESSER(bytes, limit);
    uint64_t held =
        atomic_fetch_add(&quota->line->shared_bytes, counted) + held_by_others(quota, NULL);
    uint64_t available = limit - LESSER(limit, held);
    if (bytes <= available)
        return CLS_OK;
    quota_unreserve_shared(session, counted);
    return error_set_opencl(
        error, CLS_E_MEMORY, CL_OUT_OF_HOST_MEMORY,
        "%s of shared memory were asked for, and %s of the %s that one user may "
        "have are available",
        text_size(bytes).text, text_size(available).text, text_size(limit).text);
}

void quota_unreserve_shared(struct session *session, uint64_t bytes) {
    session->quota->line->shared_bytes -= bytes;
}
