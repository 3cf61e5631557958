/* Counts a session's memory against the device's size and its user's limits. */
#include "context.h"
#include "protocol/clock.h"
#include "protocol/memfd.h"
#include "protocol/text.h"
#include "session.h"

#include <unistd.h>

cls_status memory_init(struct session *session, struct error *error) {
    struct quota *quota = &session->quota;
    struct message message;
    void *ledger;
    if (link_receive_until(session->supervisor, &message, NEVER, error))
        return error->code;
    int fd = socket_stream_take((struct socket_stream *)session->supervisor->stream);
    if (message.op != OP_limits || message.as.limits.line >= MAX_SESSIONS_PER_USER)
        return error_set(error, CLS_E_PROTOCOL, "expected the session's limits");
    if (memfd_map(fd, sizeof *quota->ledger, &ledger, error))
        return error->code;
    close(fd);
    quota->ledger = ledger;
    quota->line = &quota->ledger->lines[message.as.limits.line];
    quota->device_bytes = message.as.limits.device_bytes;
    quota->shared_bytes = message.as.limits.shared_bytes;
    return CLS_OK;
}

/* What the user's other sessions hold: of this device's memory, or of shared memory. */
static uint64_t held_by_others(const struct quota *quota, bool shared) {
    uint64_t total = 0;
    for (size_t i = 0; i < LESSER(quota->ledger->used_lines, MAX_SESSIONS_PER_USER); i++) {
        const struct ledger_line *line = &quota->ledger->lines[i];
        if (line != quota->line && (shared || line->device == quota->line->device))
            total += shared ? line->shared_bytes : line->device_bytes;
    }
    return total;
}

static enum step park(struct command *command) {
    command->queue->awaits_memory = command->session->queues.memory_awaited = true;
    return STEP_PARKED;
}

enum step memory_reserve(struct command *command, struct object *object, uint64_t bytes) {
    struct session *session = command->session;
    const struct quota *quota = &session->quota;
    const struct context *context = object->context;
    uint64_t limit = quota->device_bytes * context->device_count;
    quota->line->device_bytes = session->memory_used + LESSER(bytes, limit);
    uint64_t others = held_by_others(quota, false);
    uint64_t available = limit - LESSER(limit, session->memory_used + others);
    if (bytes <= available) {
        object->device_bytes = bytes;
        session->memory_used += bytes;
        return STEP_DONE;
    }
    quota->line->device_bytes = session->memory_used;
    if (bytes - available <= session->objects.released_bytes &&
        (pool_empty(session) || queues_are_working(session)))
        return park(command);
    struct error error;
    error_format(
        &error, CLS_E_MEMORY, CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "%s were asked for, and %s are available: one user may have %s of the device's %s, "
        "and your other sessions hold %s",
        text_size(bytes).text, text_size(available).text, text_size(limit).text,
        text_size(context->devices[0]->about.memory).text, text_size(others).text);
    return command_fail(command, &error);
}

enum step memory_await_disposal(struct command *command) {
    struct session *session = command->session;
    pool_empty(session);
    return list_empty(&session->queues.disposer->pending) ? STEP_DONE : park(command);
}

void memory_unreserve(struct session *session, struct object *object) {
    session->memory_used -= object->device_bytes;
    session->quota.line->device_bytes = session->memory_used;
    object->device_bytes = 0;
}

cls_status memory_reserve_shared(struct session *session, uint64_t bytes, struct error *error) {
    const struct quota *quota = &session->quota;
    uint64_t limit = quota->shared_bytes, counted = LESSER(bytes, limit);
    uint64_t held =
        atomic_fetch_add(&quota->line->shared_bytes, counted) + held_by_others(quota, true);
    uint64_t available = limit - LESSER(limit, held);
    if (bytes <= available)
        return CLS_OK;
    memory_unreserve_shared(session, counted);
    return error_set_opencl(
        error, CLS_E_MEMORY, CL_OUT_OF_HOST_MEMORY,
        "%s of shared memory were asked for, and %s of the %s that one user may "
        "have are available",
        text_size(bytes).text, text_size(available).text, text_size(limit).text);
}

void memory_unreserve_shared(struct session *session, uint64_t bytes) {
    session->quota.line->shared_bytes -= bytes;
}
