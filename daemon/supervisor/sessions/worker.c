/* A worker's life: its start, what it says, and why it ended. */
#include "worker.h"

#include "common/base/text.h"
#include "common/os/shared_memory.h"
#include "common/os/thread.h"
#include "daemon/supervisor/config/paths.h"
#include "spawn.h"
#include "waiting.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
        if (!worker->ready) {
            uv_timer_stop(&child->timer);
            worker->fresh_bytes = worker_resident_bytes(worker);
        }
        worker->events->message(worker, message);
        worker->ready = true;
        admission_run(worker->supervisor);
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
            "an access out of bounds, which --check finds. The session is gone, with all that it "
            "had not saved",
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
    admission_run(worker->supervisor);
    if (worker->supervisor->stopping)
        worker->supervisor->hooks->go_on_stopping(worker->supervisor);
}

static void on_slow_start(uv_timer_t *timer) {
    struct worker *worker = timer->data;
    struct error error;
    error_format(&error, CLS_E_TIMEOUT, 0, "the driver did not answer within driver_seconds, %g s",
                 worker->supervisor->config.driver_seconds);
    worker_kill(worker, &error);
    /* Otherwise each of them would wait for its turn, and then for the same time-out. */
    admission_refuse(worker->supervisor, worker->user, worker->device, &error);
}

/* A CPU's driver starts on every core at once. */
struct starts workers_starting(struct supervisor *supervisor, const struct device *device,
                               const struct user *user) {
    struct starts starts = {.pace = device_is_cpu(device) ? GREATER(thread_cores(), GPU_STARTS)
                                                          : GPU_STARTS};
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        if (worker->driver == device->driver && !worker->ready && !worker->child.killed) {
            starts.all++;
            starts.own += worker->user == user;
        }
    }
    return starts;
}

uint64_t worker_resident_bytes(const struct worker *worker) {
    struct buffer text = {0};
    buffer_read_file(&text, path_format("/proc/%d/statm", worker->child.process.pid).text, KIB);
    const char *second = strchr(buffer_text(&text), ' ');
    uint64_t pages = second ? strtoull(second, NULL, 10) : 0;
    buffer_release(&text);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* After a failure the worker is freed. */
static cls_status launch(struct worker *worker, struct error *error) {
    static const struct child_events events = {on_message, on_misbehaved, on_exited, on_closed};
    const struct config *config = &worker->supervisor->config;
    struct msg_setup setup = {.probe = !worker->device,
                              .device = worker->device ? worker->device->about.index : 0,
                              .trial = worker->driver->trial,
                              .is_checker = worker->driver->index == CHECKER_DRIVER,
                              .indexes = {worker->driver->indexes, worker->driver->device_count},
                              .platform_index = worker->driver->index,
                              .spin_us = config->spin_microseconds,
                              .without_driver = worker->without_driver,
                              .may_be_kept = worker->may_be_kept};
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

cls_status worker_start(struct supervisor *supervisor, struct worker_order order,
                        const struct worker_events *events, void *owner, struct worker **started,
                        struct error *error) {
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
    if (!worker)
        return error_no_memory(error);
    *worker = (struct worker){.supervisor = supervisor,
                              .events = events,
                              .owner = owner,
                              .driver = order.driver,
                              .device = order.device,
                              .user = order.user,
                              .without_driver = order.without_driver};
    /* On a CPU a kernel runs in the worker's own memory, where a stray write can go unnoticed. */
    worker->may_be_kept = order.device && !device_is_cpu(order.device) && supervisor->config.spares;
    if (launch(worker, error))
        return error->code;
    worker->child.timer.data = worker;
    list_append(&supervisor->workers, &worker->node);
    uv_timer_start(&worker->child.timer, on_slow_start,
                   milliseconds(supervisor->config.driver_seconds), 0);
    *started = worker;
    return CLS_OK;
}
