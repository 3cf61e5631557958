/* A child's start, its messages and output, and its end. */
#include "child.h"

#include "daemon/supervisor/config/log.h"
#include "lifeline.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MESSAGES_PER_TURN 16

static void on_closed(uv_handle_t *handle) {
    struct child *child = handle->data;
    if (!--child->open_handles)
        child->events->closed(child);
}

void child_abandon(struct child *child) {
    uv_handle_t *handles[] = {(uv_handle_t *)&child->process, (uv_handle_t *)&child->control_poll,
                              (uv_handle_t *)&child->output_poll, (uv_handle_t *)&child->timer};
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        if (handles[i]->loop) { /* it has been initialised */
            handles[i]->data = child;
            child->open_handles++;
            uv_close(handles[i], on_closed);
        }
    }
    socket_stream_release(&child->control);
    descriptor_close(child->output);
    link_release(&child->link);
    if (!child->open_handles)
        child->events->closed(child);
}

void child_signal(struct child *child, int signal) {
    uv_kill(-child->process.pid, signal);
}

void child_kill(struct child *child) {
    if (!child->killed)
        child_signal(child, SIGKILL);
    child->killed = true;
}

static void kill_for(struct child *child, const char *how) {
    if (child->events->misbehaved)
        child->events->misbehaved(child, how);
    child_kill(child);
}

cls_status child_try_send(struct child *child, enum op op, const void *body, int fd) {
    struct error ignored;
    child->control.attached = fd;
    link_send(&child->link, op, 0, body);
    cls_status status = link_flush(&child->link, &ignored);
    child->control.attached = -1;
    return status;
}

/* If it has died, its exit will say why. */
void child_send(struct child *child, enum op op, const void *body, int fd) {
    if (child_try_send(child, op, body, fd) == CLS_E_BUSY)
        kill_for(child, "stopped listening to the supervisor");
}

void child_hang_up(struct child *child) {
    socket_stream_release(&child->control);
}

static void end_line(struct child *child) {
    child->line[child->line_size] = '\0';
    if (child->line_size) {
        memcpy(child->last_line, child->line, sizeof child->line);
        log_line(LEVEL_DEBUG, "worker %d: %s", child->process.pid, child->line);
    }
    child->line_size = 0;
}

static void on_output(uv_poll_t *poll, int status, int events) {
    struct child *child = poll->data;
    char bytes[64 * KIB];
    ssize_t got = read(child->output, bytes, sizeof bytes);
    if (got == 0)
        uv_poll_stop(poll);
    for (ssize_t i = 0; i < got; i++) {
        if (bytes[i] == '\n')
            end_line(child);
        else if (child->line_size + 1 < sizeof child->line)
            child->line[child->line_size++] = bytes[i];
    }
}

static void on_control(uv_poll_t *poll, int result, int events) {
    struct child *child = poll->data;
    struct message message;
    struct error error;
    cls_status status = CLS_OK;
    for (int i = 0; i < MESSAGES_PER_TURN && !status; i++)
        if (!(status = link_receive(&child->link, &message, &error)))
            child->events->message(child, &message);
    if (!status || status == CLS_E_BUSY)
        return;
    uv_poll_stop(poll);
    if (status != CLS_E_DISCONNECTED) {
        error_prefix(&error, "sent nonsense");
        kill_for(child, error.text);
    }
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal) {
    struct child *child = process->data;
    if (child->events->message)
        on_control(&child->control_poll, 0, 0);
    if (child->output >= 0)
        on_output(&child->output_poll, 0, 0);
    end_line(child);
    child->events->exited(child, status, signal);
    child_abandon(child);
}

static cls_status spawn(struct child *child, uv_loop_t *loop, const struct child_options *options,
                        int control, int output, struct error *error) {
    int descriptors[MAX_CHILD_DESCRIPTORS], count = 0;
    uv_stdio_container_t stdio[MAX_CHILD_DESCRIPTORS] = {0};
    memcpy(descriptors, options->descriptors, sizeof descriptors);
    descriptors[STDOUT_FILENO] = output;
    descriptors[STDERR_FILENO] = output >= 0 ? output : STDERR_FILENO;
    descriptors[options->control_fd] = control;
    for (int i = 0; i < MAX_CHILD_DESCRIPTORS; i++) {
        if (descriptors[i] > 0) {
            stdio[i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = descriptors[i]};
            count = i + 1;
        }
    }
    return lifeline_spawn(loop, &child->process,
                          (uv_process_options_t){.exit_cb = on_process_exit,
                                                 .file = options->program,
                                                 .args = options->arguments,
                                                 .env = options->environment,
                                                 .stdio_count = count,
                                                 .stdio = stdio},
                          error);
}

static void watch(struct child *child, uv_loop_t *loop, uv_poll_t *poll, int fd,
                  uv_poll_cb on_ready) {
    uv_poll_init(loop, poll, fd);
    poll->data = child;
    uv_poll_start(poll, UV_READABLE, on_ready);
}

cls_status child_start(struct child *child, uv_loop_t *loop, const struct child_options *options,
                       const struct child_events *events, struct error *error) {
    if (!link_init(&child->link, &child->control.stream, options->max_frame)) {
        events->closed(child);
        return error_no_memory(error);
    }
    int control[2] = {-1, -1}, output[2] = {-1, -1}, problem = socket_pair(control);
    if (!problem && options->captures_output && pipe2(output, O_CLOEXEC))
        problem = errno;
    child->events = events;
    child->output = output[0];
    socket_stream_init(&child->control, control[0], false);
    cls_status status;
    if (problem)
        status = error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", options->program,
                           strerror(problem));
    else
        status = spawn(child, loop, options, control[1], output[1], error);
    descriptor_close(control[1]);
    descriptor_close(output[1]);
    if (status) {
        child_abandon(child);
        return status;
    }
    child->link.exact = true; /* so that polling shows every frame that is left */
    child->process.data = child;
    uv_timer_init(loop, &child->timer);
    if (events->message)
        watch(child, loop, &child->control_poll, control[0], on_control);
    if (options->captures_output)
        watch(child, loop, &child->output_poll, child->output, on_output);
    return CLS_OK;
}
