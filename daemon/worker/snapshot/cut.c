/* Fails the work that is in the driver. */
#include "cut.h"

#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/swap.h"

static bool runs_kernels(const struct command *command) {
    return command->op == OP_launch || command->op == OP_operation || command->op == OP_fused;
}

/* The driver runs a queue in order, and only a kernel can have taken this long. */
static struct command *first_unfinished(struct queue *queue) {
    struct command *first = NULL;
    LIST_EACH (struct command, command, &queue->submitted, node) {
        if (command->event && event_status(command->event) == CL_COMPLETE)
            first = NULL;
        else if (!first && (runs_kernels(command) || command->follows))
            first = command;
    }
    if (first || !queue->submitted_count)
        return first;
    /* These wait for a device that another queue's kernel has, unless they are all complete. */
    struct command *last = LIST_LAST_OF(&queue->submitted, struct command, node);
    bool is_complete = last->event && event_status(last->event) == CL_COMPLETE;
    return is_complete ? NULL : LIST_FIRST_OF(&queue->submitted, struct command, node);
}

static void lose(struct session *session, struct storage *storage, const struct command *command) {
    failure_assign(&storage->poison, command->failure->root);
    swap_drop_copy(session, storage);
    if (storage->device)
        swap_set_away(session, storage, true);
}

static void fail(struct command *command, const struct error *error) {
    struct session *session = command->session;
    struct queue *queue = command->queue;
    command_fail(command, error);
    session->commands.has_poisoned = true;
    if (!queue->failure && command->op != OP_finish)
        failure_assign(&queue->failure, command->failure);
    for (size_t i = 0; i < command->use_count; i++)
        if (command->uses[i].access & ACCESS_WRITE && command->uses[i].object->storage)
            lose(session, command->uses[i].object->storage, command);
    if (queue != session->queues.standard || command->op == OP_launch || !runs_kernels(command))
        return;
    LIST_EACH (struct storage, storage, &session->objects.storages, node)
        if (storage->written_in_flight >= command->number)
            lose(session, storage, command);
}

static bool writes(const struct command *command) {
    for (size_t i = 0; i < command->use_count; i++)
        if (command->uses[i].access & ACCESS_WRITE)
            return true;
    return false;
}

static void cut_queue(struct queue *queue, const struct error *error) {
    const struct command *first = first_unfinished(queue);
    bool has_failed = false;
    LIST_EACH (struct command, command, &queue->submitted, node) {
        if ((has_failed |= command == first))
            fail(command, error);
        command_finish(command);
    }
    queue->submitted_count = 0;
    /* One that only reads, or has yet to begin, is run again. */
    struct command *current = queue->current;
    bool is_in_driver = queue->running || (current && current->pace == PACE_ALONE && has_failed);
    if (current && is_in_driver && writes(current)) {
        fail(current, error);
        queue->current = NULL;
        command_finish(current);
    }
}

void cut_running_work(struct session *session) {
    struct error error;
    error_format(&error, CLS_E_CANCELLED, 0,
                 "kernel %s, or one launched shortly before it, was still running when the session "
                 "had to leave the device, as at a restart of the daemon after drain_seconds",
                 session->report->kernel);
    session->swap->is_wary = true;
    print_forward(session, true);
    LIST_EACH (struct queue, queue, &session->queues.active, in_active)
        if (queue->handle)
            cut_queue(queue, &error);
}
