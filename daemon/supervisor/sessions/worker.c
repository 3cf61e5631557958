/* A worker's life: its start, what it says, and why it ended. */
#include "worker.h"

#include "protocol/memfd.h"
#include "protocol/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_MESSAGE_BYTES (4 * MIB)
#define MESSAGES_PER_TURN 16
#define STARTS_PER_LIMIT 8

static void destroy(struct worker *worker) {
    link_release(&worker->link);
    if (worker->report)
        munmap(worker->report, sizeof *worker->report);
    free(worker);
}

static void on_closed(uv_handle_t *handle) {
    struct worker *worker = handle->data;
    if (!--worker->open_handles)
        destroy(worker);
}

static void close_all(struct worker *worker) {
    uv_handle_t *handles[] = {(uv_handle_t *)&worker->process, (uv_handle_t *)&worker->control_poll,
                              (uv_handle_t *)&worker->output_poll, (uv_handle_t *)&worker->timer};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        if (handles[i]->loop) { /* it has been initialised */
            handles[i]->data = worker;
            worker->open_handles++;
            uv_close(handles[i], on_closed);
        }
    }
    socket_stream_release(&worker->control);
    if (worker->output >= 0)
        close(worker->output);
    if (!worker->open_handles)
        destroy(worker);
}

void worker_kill(struct worker *worker, const struct error *cause) {
    if (worker->killed)
        return;
    worker->killed = true;
    if (cause && !worker->cause.code)
        worker->cause = *cause;
    uv_kill(-worker->process.pid, SIGKILL);
}

void worker_send(struct worker *worker, enum op op, const void *body, int fd) {
    struct error error;
    worker->control.attached = fd;
    link_send(&worker->link, op, 0, body);
    /* If it has died, its exit will say why. */
    if (link_flush(&worker->link, &error) == CLS_E_BUSY) {
        error_format(&error, CLS_E_CRASHED, 0, "the worker stopped listening to the supervisor");
        worker_kill(worker, &error);
    }
    worker->control.attached = -1;
}

static void end_line(struct worker *worker) {
    worker->line[worker->line_size] = '\0';
    if (worker->line_size) {
        memcpy(worker->last_line, worker->line, sizeof worker->line);
        log_line(LEVEL_DEBUG, "worker %d: %s", worker->process.pid, worker->line);
    }
    worker->line_size = 0;
}

static void on_output(uv_poll_t *poll, int status, int events) {
    struct worker *worker = poll->data;
    char bytes[64 * KIB];
    ssize_t got = read(worker->output, bytes, sizeof bytes);
    if (got == 0)
        uv_poll_stop(poll);
    for (ssize_t i = 0; i < got; i++) {
        if (bytes[i] == '\n')
            end_line(worker);
        else if (worker->line_size + 1 < sizeof worker->line)
            worker->line[worker->line_size++] = bytes[i];
    }
}

static void on_control(uv_poll_t *poll, int result, int events) {
    struct worker *worker = poll->data;
    struct message message;
    struct error error;
    for (int i = 0; i < MESSAGES_PER_TURN; i++) {
        cls_status status = link_receive(&worker->link, &message, &error);
        if (status == CLS_E_BUSY)
            return;
        if (status) {
            uv_poll_stop(poll);
            if (status != CLS_E_DISCONNECTED) {
                error_format(&error, CLS_E_CRASHED, 0, "the worker sent nonsense: %s", error.text);
                worker_kill(worker, &error);
            }
            return;
        }
        if (message.op == OP_error) {
            if (!worker->cause.code)
                error_from_message(&worker->cause, &message.as.error);
        } else if (!worker->killed) {
            if (!worker->ready)
                uv_timer_stop(&worker->timer);
            worker->events->message(worker, &message);
            worker->ready = true;
        }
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
    if (*worker->last_line && signal != SIGSEGV && signal != SIGKILL)
        error_format(cause, CLS_E_CRASHED, 0, "%s; its last words: %s", cause->text,
                     worker->last_line);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal) {
    struct worker *worker = process->data;
    on_control(&worker->control_poll, 0, 0);
    on_output(&worker->output_poll, 0, 0);
    end_line(worker);
    if (!worker->cause.code && !worker->killed && (status || signal || !worker->ready))
        explain_death(worker, status, signal);
    worker_kill(worker, NULL); /* whatever it started */
    text_clean(worker->cause.text, strlen(worker->cause.text), true);
    list_remove(&worker->node);
    worker->events->gone(worker);
    struct supervisor *supervisor = worker->supervisor;
    close_all(worker);
    supervisor_check_stopped(supervisor);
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
    return other->driver == worker->driver && !other->ready && !other->killed;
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
    uv_timer_start(&worker->timer, on_slow_start, limit, limit);
}

static cls_status launch(struct worker *worker, struct error *error) {
    const struct config *config = &worker->supervisor->config;
    struct msg_setup setup = {.probe = !worker->device,
                              .device = worker->device ? worker->device->about.index : 0,
                              .first_index = worker->driver->first_index,
                              .platform_index = worker->driver->index,
                              .spin_us = config->spin_microseconds};
    int control[2] = {-1, -1}, output[2] = {-1, -1}, report_fd = -1;
    void *report = NULL;
    cls_status status =
        memfd_make("clserve-report", sizeof *worker->report, &report_fd, &report, error);
    if (!status &&
        (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) || pipe2(output, O_CLOEXEC)))
        status =
            error_set(error, CLS_E_SYSTEM, "the daemon cannot start a worker: %s", strerror(errno));
    worker->report = report;
    worker->output = output[0];
    socket_stream_init(&worker->control, control[0], false);
    if (!status)
        status = worker_spawn(worker, control[1], output[1], on_process_exit, &setup, error);
    if (!status)
        worker_send(worker, OP_setup, &setup, report_fd);
    const int theirs[] = {control[1], output[1], report_fd};
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        if (theirs[i] >= 0)
            close(theirs[i]);
    return status;
}

cls_status worker_start(struct supervisor *supervisor, const struct driver *driver,
                        const struct device *device, struct user *user,
                        const struct worker_events *events, void *owner, struct worker **started,
                        struct error *error) {
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
    if (worker)
        *worker = (struct worker){.supervisor = supervisor,
                                  .events = events,
                                  .owner = owner,
                                  .driver = driver,
                                  .device = device,
                                  .user = user};
    if (!worker || !link_init(&worker->link, &worker->control.stream, MAX_MESSAGE_BYTES)) {
        free(worker);
        return error_no_memory(error);
    }
    worker->link.exact = true; /* so that polling shows every frame that is left */
    if (launch(worker, error)) {
        close_all(worker);
        return error->code;
    }
    uv_poll_init(supervisor->loop, &worker->control_poll, worker->control.stream.fd);
    uv_poll_init(supervisor->loop, &worker->output_poll, worker->output);
    uv_timer_init(supervisor->loop, &worker->timer);
    worker->process.data = worker->control_poll.data = worker->output_poll.data =
        worker->timer.data = worker;
    uv_poll_start(&worker->control_poll, UV_READABLE, on_control);
    uv_poll_start(&worker->output_poll, UV_READABLE, on_output);
    list_append(&supervisor->workers, &worker->node);
    limit_start(worker);
    *started = worker;
    return CLS_OK;
}
