/* Paces the work that computes on the device. */
#include "common/os/clock.h"
#include "session.h"

#define SLICE (2 * MILLISECOND)
#define MAX_STRIDE 128
/* The oldest slice retires while the newer ones keep the device busy. */
#define SLICES_UNDER_WAY 4

bool pacing_computes(const struct command *command) {
    enum op op = command->op;
    return command->queue->handle && op != OP_write && op != OP_read && op != OP_marker &&
           op != OP_finish;
}

bool pacing_is_full(const struct command *command) {
    const struct pacing *pacing = &command->queue->pacing;
    return pacing_computes(command) && !command->paced &&
           pacing->under_way >= SLICES_UNDER_WAY * GREATER(pacing->stride, 1);
}

bool pacing_is_held(const struct command *command) {
    if (command->paced || !pacing_computes(command))
        return false;
    struct device_report *report =
        &command->session->report->devices[command->queue->device->place];
    if (!atomic_load_explicit(&report->held, memory_order_relaxed))
        return false;
    report->wanting = true;
    return true;
}

bool pacing_begin(struct command *command) {
    struct session *session = command->session;
    struct pacing *pacing = &command->queue->pacing;
    if (command->paced || !pacing_computes(command))
        return false;
    command->paced = true;
    if (!pacing->under_way++) {
        pacing->since = clock_now();
        list_append(&session->queues.paced, &pacing->in_paced);
        pacing->since_event = 0;
        struct report *report = session->report;
        size_t place = command->queue->device->place;
        if (!session->queues.computing[place]++)
            atomic_store_explicit(&report->devices[place].busy_since, pacing->since,
                                  memory_order_relaxed);
        if (!atomic_load_explicit(&report->stuck_since, memory_order_relaxed))
            atomic_store_explicit(&report->stuck_since, pacing->since, memory_order_relaxed);
        return false; /* an event would slow a lone launch down */
    }
    bool due = ++pacing->since_event >= pacing->stride;
    if (due)
        pacing->since_event = 0;
    return due;
}

void pacing_end(struct command *command) {
    command->queue->pacing.retired += command->paced;
}

static void count_off(struct session *session, struct queue *queue, size_t count, uint64_t now) {
    struct report *report = session->report;
    struct device_report *device = &report->devices[queue->device->place];
    queue->pacing.under_way -= count;
    if (!queue->pacing.under_way && !--session->queues.computing[queue->device->place])
        device->busy_before += now - atomic_exchange(&device->busy_since, 0);
    if (!queue->pacing.under_way)
        list_remove(&queue->pacing.in_paced);
    const struct pacing *oldest = LIST_FIRST_OF(&session->queues.paced, struct pacing, in_paced);
    atomic_store_explicit(&report->stuck_since, oldest ? oldest->since : 0, memory_order_relaxed);
}

void pacing_cancel(struct command *command) {
    if (command->paced)
        count_off(command->session, command->queue, 1, clock_now());
    command->paced = false;
}

void pacing_learn(struct session *session, struct queue *queue) {
    struct pacing *pacing = &queue->pacing;
    if (!pacing->retired)
        return;
    uint64_t now = clock_now(), fitting = SLICE * pacing->retired / (now - pacing->since + 1);
    pacing->stride = LESSER(LESSER(fitting, 4 * pacing->stride + 1), MAX_STRIDE);
    pacing->since = now;
    if (pacing->under_way > pacing->retired) {
        list_remove(&pacing->in_paced);
        list_append(&session->queues.paced, &pacing->in_paced);
    }
    session->report->computed += pacing->retired;
    count_off(session, queue, pacing->retired, now);
    pacing->retired = 0;
}

bool pacing_holds_work(const struct session *session) {
    for (size_t i = 0; i < session->platform.count; i++)
        if (session->report->devices[i].held && session->report->devices[i].wanting)
            return true;
    return false;
}
