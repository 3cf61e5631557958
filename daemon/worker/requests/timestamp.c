/* The `timestamp` and `drop` requests, which a program at a prompt uses to time and to stop work.
 */
#include "common/os/clock.h"
#include "daemon/worker/core/session.h"

static enum step stamp(struct command *command) {
    uint64_t now = clock_now();
    for (size_t i = 0; i < COUNT_OF(command->times); i++)
        command->times[i] = now;
    return STEP_DONE;
}

void handle_timestamp(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct command), .step = stamp};
    struct command *command = command_create(session, message, &type, 0, 0);
    command->pace = PACE_ALONE;
    command->fence = command->barrier = true;
    command_enqueue(command, message->as.timestamp.queue, message->as.timestamp.after);
}

void handle_drop(struct session *session, const struct message *message) {
    uint64_t deadline = clock_now() + LESSER(message->as.drop.grace_ms, UINT32_MAX) * MILLISECOND;
    LIST_EACH (struct queue, queue, &session->queues.active, in_active) {
        LIST_EACH (struct command, command, &queue->pending, node) {
            bool computes =
                command->op == OP_launch || command->op == OP_operation || command->op == OP_fused;
            if (computes && (!command->drop_at || deadline < command->drop_at))
                command->drop_at = deadline;
        }
    }
    session_confirm(session, message);
}
