/* Counts a session's memory, and asks the supervisor for room. */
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
        session->quota->limits[i] = device_memory_limit(
            &session->platform.devices[i].about, limits->device_percent, limits->device_bytes);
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
        else if (line->platform == quota->line->platform && !line->is_idle)
            total += line->device_bytes[device->place];
    }
    return total;
}

static void set_used(struct quota *quota, const struct device *device, uint64_t bytes) {
    quota->line->device_bytes[device->place] = quota->used[device->place] = bytes;
}

static void set_needed(struct session *session, size_t place, uint64_t bytes) {
    struct quota *quota = session->quota;
    quota->needed[place] = bytes;
    session->report->devices[place].wanted = bytes ? quota->used[place] + bytes : 0;
}

static void give_back(struct session *session, const struct device *device, uint64_t bytes) {
    struct quota *quota = session->quota;
    set_used(quota, device, quota->used[device->place] - bytes);
    if (quota->is_asking)
        set_needed(session, device->place, quota->needed[device->place]);
}

/* Takes `bytes` of the device if the user has that many available. Returns how many they had. */
static uint64_t try_to_take(struct quota *quota, const struct device *device, uint64_t bytes) {
    uint64_t limit = quota->limits[device->place], used = quota->used[device->place];
    set_used(quota, device, used + LESSER(bytes, limit));
    uint64_t held = used + quota->away[device->place] + held_by_others(quota, device);
    uint64_t available = limit - LESSER(limit, held);
    if (bytes > available)
        set_used(quota, device, used);
    return available;
}

static enum step park(struct command *command) {
    command->queue->awaits_memory = command->session->queues.memory_awaited = true;
    return STEP_PARKED;
}

/* What the command's own arrays have of the device. */
static uint64_t held_for(const struct command *command, const struct device *device) {
    uint64_t total = 0;
    for (size_t i = 0; i < command->use_count; i++) {
        const struct storage *storage = command->uses[i].object->storage;
        if (storage && storage->device == device && !storage->is_away &&
            !command_repeats_storage(command, i))
            total += storage->bytes;
    }
    return total;
}

static enum step ask_for_room(struct command *command, const struct device *device,
                              uint64_t bytes) {
    struct session *session = command->session;
    struct device_report *report = &session->report->devices[device->place];
    session->quota->is_asking = session->is_held_up = true;
    if (bytes > session->quota->needed[device->place] || report->refused) {
        report->least = held_for(command, device) + bytes;
        set_needed(session, device->place, GREATER(bytes, session->quota->needed[device->place]));
        session_tell_supervisor(session, OP_room, &(struct msg_room){0});
    }
    return park(command);
}

/* For `bytes` that have just been counted as used. If the supervisor does not allow them, this
 * takes them back and parks the command. */
static bool has_room(struct command *command, const struct device *device, uint64_t bytes) {
    struct session *session = command->session;
    struct quota *quota = session->quota;
    const struct device_report *report = &session->report->devices[device->place];
    if (!bytes || (quota->used[device->place] <= report->allowed && !report->refused)) {
        if (bytes && quota->needed[device->place])
            set_needed(session, device->place, 0);
        return true;
    }
    set_used(quota, device, quota->used[device->place] - bytes);
    pool_empty(session);
    if (list_empty(&session->queues.disposer->pending))
        ask_for_room(command, device, bytes);
    else
        park(command);
    return false;
}

static enum step refuse(struct command *command, const struct device *device, uint64_t bytes,
                        uint64_t available) {
    const struct quota *quota = command->session->quota;
    uint64_t limit = quota->limits[device->place];
    if (bytes <= limit - LESSER(limit, quota->used[device->place] + quota->away[device->place]))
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
            if (!has_room(command, context->devices[i], bytes))
                return STEP_PARKED;
            storage->device = bytes ? context->devices[i] : NULL;
            storage_set_bytes(&session->objects, storage, bytes);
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
    give_back(session, storage->device, storage->bytes);
    set_used(quota, device, quota->used[device->place] + storage->bytes);
    storage->device = device;
}

void quota_blame_others(struct command *command) {
    command->session->report->crowded_out = true;
}

bool quota_bring_back(struct command *command, const struct device *device, uint64_t bytes) {
    struct quota *quota = command->session->quota;
    set_used(quota, device, quota->used[device->place] + bytes);
    if (!has_room(command, device, bytes))
        return false;
    quota->away[device->place] -= bytes;
    return true;
}

void quota_send_away(struct session *session, const struct device *device, uint64_t bytes) {
    give_back(session, device, bytes);
    session->quota->away[device->place] += bytes;
}

void quota_count_away(struct session *session, const struct storage *storage) {
    session->quota->away[storage->device->place] += storage->bytes;
}

/* A CPU device has run out of host memory, which swapping cannot free. */
enum step quota_outwait_refusal(struct command *command, const struct device *device,
                                uint64_t bytes, const struct error *error) {
    struct session *session = command->session;
    if (error->code != CLS_E_MEMORY)
        return STEP_DONE;
    pool_empty(session);
    if (!list_empty(&session->queues.disposer->pending))
        return park(command);
    /* NVIDIA's driver blames the host when a device has no room for a context. */
    bool is_device_full =
        error->opencl == CL_MEM_OBJECT_ALLOCATION_FAILURE || command->op == OP_context;
    if (!is_device_full || session->loop.shares_cores)
        return STEP_DONE;
    session->report->devices[device->place].refused = true;
    return ask_for_room(command, device, bytes);
}

void quota_review_requests(struct session *session) {
    struct list *started = queues_started(session);
    LIST_EACH (struct queue, queue, started, in_started)
        if (queue->awaits_memory || queue->running)
            return;
    for (size_t place = 0; place < session->platform.count; place++)
        set_needed(session, place, 0);
    session->quota->is_asking = false;
}

void quota_unreserve(struct session *session, struct storage *storage) {
    if (storage->is_away)
        session->quota->away[storage->device->place] -= storage->bytes;
    else if (storage->device)
        give_back(session, storage->device, storage->bytes);
    storage->device = NULL;
    storage_set_bytes(&session->objects, storage, 0);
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
