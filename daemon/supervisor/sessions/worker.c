/* A worker's life: its start, what it says, and why it ended. */
#include "worker.h"

#include "common/base/text.h"
#include "common/os/shared_memory.h"
#include "spawn.h"

#include <stdlib.h>
#include <string.h>

#define STARTS_PER_LIMIT 8

static struct worker *worker_of(struct child *child) {
    return CONTAINER_OF(child, struct worker, child);
}

static void on_closed(struct child *child) {
    struct worker *worker = worker_of(child);
    pages_unmap(worker->report, sizeof *worker->report);
    free(worker);
}

void worker_kill(struct worker *worker, const struct error *cause) {
    if (cause && !worker->child.killed && !worker->cause.code)
        worker->cause = *cause;
    child_kill(&worker->child);
}

void worker_send(struct worker *worker, enum op op, const void *body, int fd) {
    child_send(&worker->child, op, body, fd);
}

static void on_misbehaved(struct child *child, const char *how) {
    struct error error;
    error_format(&error, CLS_E_CRASHED, 0, "the worker %s", how);
    worker_kill(worker_of(child), &error);
}

static void on_message(struct child *child, const struct message *message) {
    struct worker *worker = worker_of(child);
    if (message->op == OP_error) {
        if (!worker->cause.code)
            error_from_message(&worker->cause, &message->as.error);
    } else if (!child->killed) {
        if (!worker->ready)
            uv_timer_stop(&child->timer);
        worker->events->message(worker, message);
        worker->ready = true;
    }
}

struct kernel_name worker_kernel(const struct worker *worker) {
    struct kernel_name name = {""};
    memcpy(name.text, worker->report->kernel, sizeof worker->report->kernel);
    return name;
}

static void explain_death(struct worker *worker, int64_t status, int signal) {
    char how[64];
    if (signal)
        snprintf(how, sizeof how, "%s", strsignal(signal));
    else
        snprintf(how, sizeof how, "exit status %d", (int)status);
    struct error *cause = &worker->cause;
    if (signal == SIGKILL)
        worker->blame = BLAME_UNKNOWN;
    if (signal == SIGKILL)
        error_format(cause, CLS_E_CRASHED, 0,
                     "the worker was killed from outside, perhaps for using too much host memory");
    else if (worker->report->unfinished_launches && signal)
        error_format(
            cause, CLS_E_CRASHED, 0,
            "kernel %s, or one launched shortly before it, crashed (%s); the usual cause is "
            "an access out of bounds, which --check finds. The session and its arrays are gone",
            worker_kernel(worker).text, how);
    else
        error_format(cause, CLS_E_CRASHED, 0, "the %s crashed (%s)",
                     worker->report->builds_running ? "device's compiler" : "driver's worker", how);
    if (*worker->child.last_line && signal != SIGSEGV && signal != SIGKILL)
        error_format(cause, CLS_E_CRASHED, 0, "%s; its last words: %s", cause->text,
                     worker->child.last_line);
}

static void on_exited(struct child *child, int64_t status, int signal) {
    struct worker *worker = worker_of(child);
    if (!worker->cause.code && !worker->child.killed && (status || signal || !worker->ready))
        explain_death(worker, status, signal);
    worker_kill(worker, NULL); /* whatever it started */
    text_clean(worker->cause.text, strlen(worker->cause.text), true);
    list_remove(&worker->node);
    worker->events->gone(worker);
    workers_check_stopped(worker->supervisor);
}

void workers_check_stopped(struct supervisor *supervisor) {
    if (supervisor->stopping && list_empty(&supervisor->workers))
        uv_stop(supervisor->loop);
}

static void on_slow_start(uv_timer_t *timer) {
    struct worker *worker = timer->data;
    if (++worker->limits_passed * STARTS_PER_LIMIT < worker->crowd)
        return;
    uv_timer_stop(timer);
    struct error error;
    error_format(&error, CLS_E_TIMEOUT, 0, "the driver did not answer within driver_seconds, %g s",
                 worker->supervisor->config.driver_seconds);
    if (worker->limits_passed > 1)
        error_format(&error, CLS_E_TIMEOUT, 0, "%s, times %zu for %zu workers that started at once",
                     error.text, worker->limits_passed, worker->crowd);
    worker_kill(worker, &error);
}

static bool starts_beside(const struct worker *other, const struct worker *worker) {
    return other->driver == worker->driver && !other->ready && !other->child.killed;
}

/* NVIDIA's driver serves starting processes in turn, so in a crowd each of them takes longer. */
static void limit_start(struct worker *worker) {
    struct supervisor *supervisor = worker->supervisor;
    size_t crowd = 0;
    LIST_EACH (struct worker, other, &supervisor->workers, node)
        crowd += starts_beside(other, worker);
    LIST_EACH (struct worker, other, &supervisor->workers, node)
        if (starts_beside(other, worker))
            other->crowd = GREATER(other->crowd, crowd);
    uint64_t limit = milliseconds(supervisor->config.driver_seconds);
    uv_timer_start(&worker->child.timer, on_slow_start, limit, limit);
}

/* After a failure the worker is freed. */
static cls_status launch(struct worker *worker, struct error *error) {
    static const struct child_events events = {on_message, on_misbehaved, on_exited, on_closed};
    const struct config *config = &worker->supervisor->config;
    struct msg_setup setup = {.probe = !worker->device,
                              .device = worker->device ? worker->device->about.index : 0,
                              .first_index = worker->driver->first_index,
                              .platform_index = worker->driver->index,
                              .spin_us = config->spin_microseconds};
    int report_fd = -1;
    void *report = NULL;
    cls_status status =
        memfd_make("clserve-report", sizeof *worker->report, &report_fd, &report, error);
    worker->report = report;
    if (status || (status = worker_prepare(worker, &setup, error)))
        on_closed(&worker->child);
    else if (!(status = worker_spawn(worker, &events, error)))
        worker_send(worker, OP_setup, &setup, report_fd);
    descriptor_close(report_fd);
    return status;
}

cls_status worker_start(struct supervisor *supervisor, const struct driver *driver,
                        const struct device *device, struct user *user,
                        const struct worker_events *events, void *owner, struct worker **started,
                        struct error *error) {
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
    if (!worker)
        return error_no_memory(error);
    *worker = (struct worker){.supervisor = supervisor,
                              .events = events,
                              .owner = owner,
                              .driver = driver,
                              .device = device,
                              .user = user};
    if (launch(worker, error))
        return error->code;
    worker->child.timer.data = worker;
    list_append(&supervisor->workers, &worker->node);
    limit_start(worker);
    *started = worker;
    return CLS_OK;
}
