/* Serves the supervisor's messages. */
#include "control.h"

#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/link/connection.h"
#include "daemon/worker/memory/gauge.h"
#include "daemon/worker/memory/quota.h"
#include "daemon/worker/memory/residence.h"
#include "daemon/worker/snapshot/commit.h"
#include "daemon/worker/snapshot/restore.h"
#include "daemon/worker/snapshot/suspend.h"

#include <unistd.h>

static int take_descriptor(struct session *session) {
    return socket_stream_take((struct socket_stream *)session->supervisor->stream);
}

static void set_limits(struct session *session, const struct msg_limits *limits) {
    struct error error;
    if (!session->quota->ledger &&
        quota_init(session, take_descriptor(session), limits->line % MAX_SESSIONS_PER_USER, &error))
        session_end(session, &error);
    quota_set_limits(session, limits);
    session->connection->trace = limits->trace;
    session->swap->keep_free = limits->keep_free;
    session->swap->always = limits->swap_always;
    session->swap->cannot_save = limits->cannot_save;
}

static void keep_descriptor(struct session *session, uint64_t role) {
    int fd = take_descriptor(session);
    if (role < TIER_COUNT)
        swap_take_file(session, (enum tier)role, fd);
    else if (role == DESCRIPTOR_POCKET)
        session->suspension->pocket = fd;
    else
        session->suspension->client = fd;
}

static void attach(struct session *session, const struct msg_attach *order) {
    struct suspension *suspension = session->suspension;
    struct kept_message *deferred = suspension->restore;
    suspension_set_about(session, order->about);
    suspension->restore = NULL;
    suspension->has_tried_to_save = false;
    if (deferred)
        restore(session, &deferred->message.as.restore, order, take_descriptor(session));
    else
        attachment_take_client(session, take_descriptor(session), order);
    message_destroy(deferred);
}

struct gauging {
    struct command command;
    struct msg_gauge answer;
};

static enum step read_gauge(struct command *command) {
    struct session *session = command->session;
    struct msg_gauge *answer = &((struct gauging *)command)->answer;
    uint64_t bytes;
    loop_leave(session);
    if (gauge_free_memory(&session->platform.devices[answer->place], &bytes))
        answer->free = (struct number){.kind = NUMBER_NATURAL, .natural = bytes};
    loop_return(session);
    session_tell_supervisor(session, OP_gauge, answer);
    return STEP_DONE;
}

static void gauge(struct session *session, uint64_t place) {
    static const struct command_type type = {.size = sizeof(struct gauging), .step = read_gauge};
    struct gauging *gauging = command_create(session, NULL, &type, 0, 0);
    gauging->answer.place = place % session->platform.count;
    command_enqueue_on(&gauging->command, session->queues.builder);
}

static void serve(struct session *session, const struct message *message) {
    switch (message->op) {
    case OP_limits:
        set_limits(session, &message->as.limits);
        break;
    case OP_descriptor:
        keep_descriptor(session, message->as.descriptor.role);
        break;
    case OP_attach:
        attach(session, &message->as.attach);
        break;
    case OP_restore:
        if (message->as.restore.awaits_client)
            session->suspension->restore = allocated(message_keep(message));
        else
            restore(session, &message->as.restore, NULL, -1);
        break;
    case OP_clear:
        attachment_drop_client(session);
        break;
    case OP_shed:
        residence_order_shed(session, &message->as.shed);
        break;
    case OP_gauge:
        gauge(session, message->as.gauge.place);
        break;
    case OP_suspend:
        suspend_order(session, &message->as.suspend);
        break;
    case OP_waiting:
        connection_tell_waiting(session, message->as.waiting.reason);
        break;
    default:
        queues_schedule_started(session);
    }
}

void control_hear(struct session *session) {
    struct message message;
    struct error error;
    cls_status status;
    while (!(status = link_receive(session->supervisor, &message, &error)))
        serve(session, &message);
    if (status != CLS_E_BUSY)
        _exit(1);
}

static bool proceed_with_swapping(struct session *session) {
    uint64_t next = NEVER;
    return residence_proceed(session) ||
           (session->attachment->named && checkpoint_proceed(session)) ||
           (session->attachment->state != VACANT && suspend_proceed(session)) ||
           (session->swap->moved_at && swap_tidy(session, clock_now(), &next));
}

bool control_proceed(struct session *session) {
    return ((session->is_guarded || session->is_held_up) && proceed_with_swapping(session)) ||
           attachment_proceed(session);
}
