/* Runs queues: picks the commands that can start, submits them, and sees them complete. */
#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "common/os/thread.h"
#include "context.h"
#include "session.h"

/* NVIDIA's enqueue calls block when about a thousand commands wait, and they run under our lock. */
#define MAX_SUBMITTED 768
/* An event now and then lets the oldest work retire while the newest keeps the device busy. */
#define EVENT_STRIDE 256
#define COMMANDS_PER_TURN 64

void queue_schedule(struct session *session, struct queue *queue) {
    if (queue->running) {
        queue->again = true;
    } else if (!list_linked(&queue->in_ready) && list_linked(&queue->in_active)) {
        list_append(&session->queues.ready, &queue->in_ready);
        atomic_store_explicit(&session->loop.stirred, true, memory_order_relaxed);
    }
}

/* Queues leave the list here, which spares each turn that work. */
struct list *queues_started(struct session *session) {
    LIST_EACH (struct queue, queue, &session->queues.started, in_started)
        if (!queue->running && !queue->current)
            list_remove(&queue->in_started);
    return &session->queues.started;
}

void queues_schedule_started(struct session *session) {
    struct list *started = queues_started(session);
    LIST_EACH (struct queue, queue, started, in_started)
        queue_schedule(session, queue);
}

bool queues_have_ready(const struct session *session) {
    return !list_empty(&session->queues.ready);
}

bool queues_are_working(struct session *session) {
    return queues_have_ready(session) || session->loop.blocked || session->is_held_up ||
           session->queues.busy_count || pacing_holds_work(session);
}

void queue_drain(struct session *session, struct queue *queue) {
    queue->draining = true;
    queue_schedule(session, queue);
}

bool queues_drain(struct session *session) {
    bool any = false;
    LIST_EACH (struct queue, queue, &session->queues.undrained, in_undrained) {
        if (queue->running)
            continue;
        list_remove(&queue->in_undrained);
        if (!queue->draining) {
            any = true;
            queue_drain(session, queue);
        }
    }
    return any;
}

void queue_add(struct queue *queue, struct command *command) {
    list_append(&queue->pending, &command->node);
    if (!list_linked(&queue->in_active))
        list_append(&command->session->queues.active, &queue->in_active);
    queue_schedule(command->session, queue);
}

_Noreturn void queue_lose_device(struct session *session, const char *call, cl_int result) {
    struct error error;
    error_from_opencl(&error, call, result);
    if (session->report->unfinished_launches)
        error_format(&error, CLS_E_CRASHED, result,
                     "kernel %s, or one launched shortly before it, crashed; the usual cause is an "
                     "access out of bounds, which --check finds. The session is gone, with all "
                     "that it had not saved (%s)",
                     session->report->kernel, error.text);
    else
        error_format(
            &error, CLS_E_CRASHED, result,
            "the device failed, so the session is gone, with all that it had not saved (%s)",
            error.text);
    session_end(session, &error);
}

/* After a kernel's fault, NVIDIA's call fails and still gives CL_COMPLETE. */
cl_int event_status(cl_event event) {
    cl_int state = CL_QUEUED;
    cl_int result =
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return result ? result : state;
}

/* Later work may have used what a failed launch left unwritten, so the session ends. */
static void check_launches(struct session *session, struct queue *queue) {
    const cl_event *events = (const void *)queue->launches.data;
    size_t ended = 0;
    if (queue->launches.failed)
        allocated(NULL);
    for (; ended < queue->launches.size / sizeof(cl_event); ended++) {
        if (!events[ended])
            continue;
        cl_int state = event_status(events[ended]);
        if (state > CL_COMPLETE)
            break;
        if (state < CL_COMPLETE) {
            struct error error;
            error_format(&error, CLS_E_CRASHED, state,
                         "the driver failed to run kernel %s, or one launched shortly before it "
                         "(status %d). Try --check for an access out of bounds, and `clserve "
                         "doctor` for a fault of the driver. The session is gone, with all that it "
                         "had not saved",
                         session->report->kernel, state);
            session_end(session, &error);
        }
        clReleaseEvent(events[ended]);
    }
    buffer_drop_front(&queue->launches, ended * sizeof(cl_event));
}

void queue_wait(struct session *session, struct queue *queue, cl_event event) {
    cl_int state = event ? event_status(event) : CL_QUEUED;
    if (state == CL_COMPLETE)
        return;
    loop_leave(session);
    cl_int result = event ? clWaitForEvents(1, &event) : clFinish(queue->handle);
    loop_return(session);
    if (!result && state > CL_COMPLETE)
        return;
    check_launches(session, queue);
    queue_lose_device(session, event ? "clWaitForEvents" : "clFinish", result ? result : state);
}

/* Finishes the submitted commands up to `last`, or all of them. The driver has completed them. */
static void retire(struct session *session, struct queue *queue, struct command *last) {
    print_forward(session, true);
    if (queue->launches.size || queue->launches.failed)
        check_launches(session, queue);
    LIST_EACH (struct command, command, &queue->submitted, node) {
        if (overlap_leader(command))
            break;
        bool was_last = command == last;
        queue->following -= command->follows;
        if (!--queue->submitted_count) {
            session->queues.busy_count--;
            list_remove(&queue->in_undrained);
        }
        queue->watched -= command->tag != 0;
        if (queue->unmarked == command)
            queue->unmarked = NULL;
        pacing_end(command);
        overlap_learn(command);
        command_finish(command);
        if (was_last)
            break;
    }
    pacing_learn(session, queue);
    if (!queue->submitted_count) {
        queue->draining = queue->unflushed = false;
        queue->since_event = 0;
    }
}

/* Gives an event to a submitted command after which no work follows. */
static void mark_end(struct session *session, struct queue *queue, struct command *command) {
    cl_int result = clEnqueueMarkerWithWaitList(queue->handle, 0, NULL, &command->event);
    if (result)
        queue_lose_device(session, "clEnqueueMarkerWithWaitList", result);
    queue->unflushed = true;
}

/* Waits for the oldest submitted command that can be told apart from those after it. False: the
 * queue will be scheduled when that is worth another try. */
static bool settle(struct session *session, struct queue *queue) {
    struct command *first = LIST_FIRST_OF(&queue->submitted, struct command, node), *last = first;
    struct command *leader = overlap_leader(first);
    if (leader) {
        command_wait_in(first, &leader->waiters);
        return false;
    }
    if (first->pace == PACE_NO_WORK && !first->event) {
        retire(session, queue, first);
        return true;
    }
    while (last && !last->event)
        last = LIST_NEXT_OF(&queue->submitted, last, struct command, node);
    bool polls = overlap_applies(session, queue);
    if (polls && !last && !queue->watched)
        mark_end(session, queue, last = LIST_LAST_OF(&queue->submitted, struct command, node));
    if (polls && last && !overlap_try_event(session, queue, last))
        return false;
    if (!last || !last->seen_complete)
        queue_wait(session, queue, last ? last->event : NULL);
    retire(session, queue, last);
    return true;
}

static struct command *next_ready(struct queue *queue) {
    if (queue->current)
        return queue->current;
    struct command *command =
        queue->unready ? LIST_NEXT_OF(&queue->pending, queue->unready, struct command, node)
                       : LIST_FIRST_OF(&queue->pending, struct command, node);
    for (; command; command = LIST_NEXT_OF(&queue->pending, command, struct command, node)) {
        bool is_first = !queue->unready;
        if ((is_first || !command->fence) && command_check_ready(command))
            return command;
        if (!queue->unordered || command->barrier)
            break;
        queue->unready = command;
    }
    return NULL;
}

/* Whether the command must wait for submitted work to finish, or for its user's turn. */
static bool must_wait(const struct queue *queue, const struct command *command) {
    if (command->failure)
        return false;
    return queue->submitted_count >= MAX_SUBMITTED || pacing_is_full(command) ||
           pacing_is_held(command) || (command->pace == PACE_ALONE && queue->submitted_count) ||
           (command->pace == PACE_BLOCKING && (queue->watched || queue->following));
}

/* An event costs time, so the last command of a burst gets none and clFinish waits for it. If more
 * work turns up before that, a marker stands in for the event. */
static void plan_events(struct session *session, struct queue *queue, struct command *command) {
    bool polled = command->tag && command->op != OP_finish && overlap_applies(session, queue);
    bool works = command->pace != PACE_NO_WORK || queue->timed || polled;
    if (works && queue->unmarked) {
        mark_end(session, queue, queue->unmarked);
        queue->unmarked = NULL;
    }
    struct command *next = LIST_NEXT_OF(&queue->pending, command, struct command, node);
    bool followed = next && next->pace == PACE_ASYNC;
    command->wants_event = works && (pacing_begin(command) || queue->since_event >= EVENT_STRIDE ||
                                     (command->tag && (queue->timed || followed || polled)));
}

static void note_submitted(struct queue *queue, struct command *command) {
    list_append(&queue->submitted, &command->node);
    if (!queue->submitted_count++) {
        command->session->queues.busy_count++;
        list_append(&command->session->queues.undrained, &queue->in_undrained);
    }
    queue->watched += command->tag != 0;
    queue->following += command->follows;
    command->submitted = true;
    if (command->awaited) {
        queue->draining |= !command->tag;
        commands_wake(&command->waiters);
    }
    queue->since_event = command->event ? 0 : queue->since_event + 1;
    queue->unflushed = true;
    if (command->tag && !command->event && !queue->unmarked)
        queue->unmarked = command;
}

static enum step advance(struct session *session, struct queue *queue, struct command *command) {
    if (queue->handle && !command->failure)
        plan_events(session, queue, command);
    if (queue->timed && !command->waited)
        command->waited = clock_now() - command->received;
    overlap_follow(command);
    enum step step = command->failure ? STEP_DONE : command->type->step(command);
    if (step == STEP_DONE && command->failure && command->type->salvage)
        step = command->type->salvage(command);
    if (step == STEP_PARKED)
        pacing_cancel(command);
    if (step == STEP_AGAIN || step == STEP_PARKED)
        return step;
    queue->current = NULL;
    list_remove(&command->node);
    command_take_effect(command);
    if (step == STEP_SUBMITTED) {
        note_submitted(queue, command);
        return step;
    }
    /* The true cause of a driver's error may be a kernel that has crashed. A transfer that was cut
     * short may have left a chunk with the device. */
    if (command->failure && queue->handle &&
        (command->failure->code == CLS_E_DRIVER ||
         (command->pace == PACE_ALONE && command->failure->code == CLS_E_CANCELLED)))
        queue_wait(session, queue, NULL);
    bool is_reported = !command->harmless && !command->dropped && command->op != OP_finish;
    if (command->failure && is_reported && !queue->failure)
        failure_assign(&queue->failure, command->failure);
    if (command->pace == PACE_BLOCKING && !command->failure)
        retire(session, queue, NULL);
    pacing_end(command);
    overlap_learn(command);
    command_finish(command);
    pacing_learn(session, queue);
    return step;
}

/* A turn either submits or waits, so that requests are read once more before the thread blocks. */
static void take_turn(struct session *session, struct queue *queue) {
    struct command *command = NULL;
    bool moved = false, held_back = false;
    for (int count = 0; count < COMMANDS_PER_TURN && (command = next_ready(queue)); count++) {
        if (!queue->current)
            command_start(queue->current = command);
        if ((held_back = must_wait(queue, command)))
            break;
        /* The client can then prepare more work while the driver takes the last of this. */
        bool is_last = moved && !LIST_NEXT_OF(&queue->pending, command, struct command, node);
        while (is_last && overlap_has_reply(session, queue) && settle(session, queue))
            continue;
        if ((held_back = session->is_guarded && !session->hooks.admit(command)))
            break;
        enum step step = advance(session, queue, command);
        moved |= step != STEP_PARKED;
        if (step == STEP_AGAIN || step == STEP_PARKED)
            break;
    }
    bool is_awaited = queue->submitted_count && (queue->watched || held_back || queue->draining);
    if (moved || (is_awaited && settle(session, queue))) {
        queue->again = true;
    } else if (queue->unflushed) {
        clFlush(queue->handle);
        queue->unflushed = false;
    }
}

bool queues_run_next(struct session *session) {
    struct queue *queue = LIST_FIRST_OF(&session->queues.ready, struct queue, in_ready);
    if (!queue)
        return commands_make_room(session);
    list_remove(&queue->in_ready);
    object_hold(&queue->object);
    queue->running = true;
    if (!list_linked(&queue->in_started))
        list_append(&session->queues.started, &queue->in_started);
    queue->again = queue->awaits_memory = false;
    overlap_stop_polling(queue);
    if (!queue->handle)
        thread_unbind(); /* a driver starts threads for builds and contexts */
    take_turn(session, queue);
    queue->running = false;
    /* An allocation that waits for memory looks again whenever another queue has had a turn. */
    if (session->queues.memory_awaited && !queue->awaits_memory) {
        session->queues.memory_awaited = false;
        queues_schedule_started(session);
    }
    if (list_empty(&queue->pending) && !queue->submitted_count)
        list_remove(&queue->in_active);
    else if (queue->again)
        queue_schedule(session, queue);
    object_drop(session, &queue->object);
    return true;
}
