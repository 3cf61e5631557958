/* A process of the daemon's own: a worker, a job's helper or the gateway. It has a process group to
 * itself, cannot outlive the supervisor, and talks on a control socket. */
#pragma once

#include "protocol/wire/link.h"

#include <uv.h>

#define MAX_CHILD_DESCRIPTORS 8

struct child;

struct child_events {
    /* Optional. Without it, the control socket is not read. */
    void (*message)(struct child *child, const struct message *message);
    /* Optional. It has sent what is no message, or does not read, and is about to be killed. */
    void (*misbehaved)(struct child *child, const char *how);
    /* All that it sent has been passed on. */
    void (*exited)(struct child *child, int64_t status, int signal);
    /* Nothing refers to the child any more, so its memory may be freed. */
    void (*closed)(struct child *child);
};

struct child_options {
    const char *program; /* its path */
    char **arguments;
    char **environment; /* NULL: the supervisor's */
    size_t max_frame;
    int control_fd;       /* the number that its control socket gets */
    bool captures_output; /* stdout and stderr go to the log; otherwise it shares our stderr */
    /* By the number that it gets. They stay the caller's. 0 and -1 pass nothing. */
    int descriptors[MAX_CHILD_DESCRIPTORS];
};

struct child {
    struct link link;
    const struct child_events *events;
    uv_process_t process;
    struct socket_stream control;
    int output;
    uv_poll_t control_poll, output_poll;
    uv_timer_t timer; /* for the owner to use */
    int open_handles;
    bool killed;
    char line[512], last_line[512]; /* of its output */
    size_t line_size;
};

/* Once this has been called on a zeroed child, events->closed follows: after a failure, at once or
 * on the loop's next turn. */
cls_status child_start(struct child *child, uv_loop_t *loop, const struct child_options *options,
                       const struct child_events *events, struct error *error);
/* Never blocks. `fd`, unless it is -1, goes along and stays the caller's. */
cls_status child_try_send(struct child *child, enum op op, const void *body, int fd);
/* The same, but a child that has no room for the message is killed. */
void child_send(struct child *child, enum op op, const void *body, int fd);
/* To its whole group. */
void child_signal(struct child *child, int signal);
void child_kill(struct child *child);
/* Closes the control socket of one that has no events->message. */
void child_hang_up(struct child *child);
/* Stops watching it, for a supervisor that is about to exit. */
void child_abandon(struct child *child);
