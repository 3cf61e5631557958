/* Sees work complete without blocking its queue. */
#include "overlap.h"

#include "common/os/clock.h"
#include "common/os/spin.h"
#include "session.h"

/* A loop mostly has a few replies that it waits for at once among those that it does not. */
#define CREDIT 8
/* A poll takes the driver a tenth of a launch's time, so other work mostly goes first. */
#define TURNS_PER_POLL 8

/* On a CPU, to poll would take a core from the kernels. */
bool overlap_applies(const struct session *session, const struct queue *queue) {
    return queue->handle && !session->loop.shares_cores &&
           (session->queues.overlap.credit || spin_was_unwelcome());
}

/* On a crowded host, a client that sleeps sends nothing more and leaves its core to the driver. */
static bool may_block(const struct session *session) {
    return spin_was_unwelcome() && session->hints && session->hints->sleepers;
}

void overlap_learn(struct command *command) {
    struct session *session = command->session;
    struct overlapping *overlap = &session->queues.overlap;
    if (!command->tag || !command->queue->handle || command->pace == PACE_ALONE)
        return;
    struct ring_stream *ring = session->hooks.quiet_ring(session);
    if (session->requests != command->number || (ring && ring_readable(ring)))
        overlap->credit = CREDIT;
    else if (overlap->credit)
        overlap->credit--;
}

/* A failure counts too, for queue_wait to report. */
static bool has_ended(struct command *command) {
    if (command->seen_complete)
        return true;
    cl_int state = event_status(command->event);
    command->seen_complete = state == CL_COMPLETE;
    return state <= CL_COMPLETE;
}

bool overlap_try_event(struct session *session, struct queue *queue, struct command *command) {
    if (may_block(session) || has_ended(command))
        return true;
    if (!queue->polled)
        list_append(&session->queues.overlap.polled, &queue->in_polled);
    queue->polled = command;
    return false;
}

bool overlap_has_reply(const struct session *session, const struct queue *queue) {
    if (!queue->watched || !overlap_applies(session, queue))
        return false;
    LIST_EACH (struct command, command, &queue->submitted, node) {
        if (overlap_leader(command))
            return false;
        if (command->event)
            return has_ended(command);
    }
    return false;
}

void overlap_stop_polling(struct queue *queue) {
    list_remove(&queue->in_polled);
    queue->polled = NULL;
}

bool overlap_is_polling(const struct session *session) {
    return !list_empty(&session->queues.overlap.polled);
}

void overlap_poll(struct session *session) {
    struct overlapping *overlap = &session->queues.overlap;
    if (!overlap_is_polling(session) ||
        (queues_have_ready(session) && ++overlap->turns % TURNS_PER_POLL))
        return;
    LIST_EACH (struct queue, queue, &overlap->polled, in_polled) {
        if (list_linked(&queue->in_ready) || may_block(session) || has_ended(queue->polled)) {
            overlap_stop_polling(queue);
            queue_schedule(session, queue);
        }
    }
}

/* Once it is in the driver, only a `finish` can still fail without ending the session. Long kernels
 * are waited for here, or their time would count as that of the kernels that follow them. */
bool overlap_can_follow(const struct command *command, const struct command *earlier) {
    if (!earlier->submitted || !earlier->event || earlier->op == OP_finish)
        return false;
    const struct queue *queue = command->queue, *other = earlier->queue;
    bool only_enqueues = command->pace == PACE_ASYNC || command->pace == PACE_NO_WORK;
    bool runs_long_kernels = other->pacing.under_way && other->pacing.stride <= 1;
    return overlap_applies(command->session, queue) && only_enqueues && !queue->unordered &&
           !command->failure && !runs_long_kernels && other->device == queue->device &&
           other->object.context == queue->object.context;
}

static bool is_followed(const struct command *earlier, const struct command *command) {
    return !earlier->finished && earlier->queue != command->queue;
}

void overlap_follow(struct command *command) {
    if (command->follows)
        return;
    for (size_t i = 0; i < command->after_count; i++) {
        const struct command *earlier = command->after[i];
        if (!is_followed(earlier, command))
            continue;
        cl_int result = clFlush(earlier->queue->handle);
        if (!result)
            result = clEnqueueBarrierWithWaitList(command->queue->handle, 1, &earlier->event, NULL);
        if (result)
            queue_lose_device(command->session, "clEnqueueBarrierWithWaitList", result);
        command->follows = true;
    }
}

struct command *overlap_leader(struct command *command) {
    if (!command->follows)
        return NULL;
    for (size_t i = command_skip_finished(command); i < command->after_count; i++)
        if (is_followed(command->after[i], command))
            return command->after[i];
    return NULL;
}
