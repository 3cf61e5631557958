/* A worker process, as the supervisor sees it. Nothing that it says or shows is trusted. */
#pragma once

#include "daemon/report.h"
#include "protocol/link.h"
#include "supervisor.h"

struct worker;

struct worker_events {
    /* It has opened its device (`done`) or listed its devices (`device_list`), or has more to say.
     */
    void (*message)(struct worker *worker, const struct message *message);
    /* It has exited; worker->cause says why, unless its code is CLS_OK. It is freed afterwards. */
    void (*gone)(struct worker *worker);
};

struct worker {
    struct link link;
    struct list node;
    struct supervisor *supervisor;
    const struct worker_events *events;
    void *owner;
    const struct driver *driver;
    const struct device *device; /* NULL for a probe */
    struct user *user;           /* NULL for a probe */
    struct report *report;
    uv_process_t process;
    struct socket_stream control;
    int output; /* its stderr */
    uv_poll_t control_poll, output_poll;
    uv_timer_t timer; /* limits its start; afterwards the owner's to use */
    size_t crowd;     /* the most workers of its driver that were starting while it was */
    size_t limits_passed;
    int open_handles;
    bool ready, killed;
    struct error cause;
    enum blame blame;
    char line[512], last_line[512]; /* of its stderr */
    size_t line_size;
};

/* Starts a worker for a user on a device, or with both NULL to probe the driver. */
cls_status worker_start(struct supervisor *supervisor, const struct driver *driver,
                        const struct device *device, struct user *user,
                        const struct worker_events *events, void *owner, struct worker **started,
                        struct error *error);
/* `fd`, unless it is -1, goes along and stays the caller's. A worker that does not read is killed.
 */
void worker_send(struct worker *worker, enum op op, const void *body, int fd);
/* `cause` may be NULL. The first call counts. */
void worker_kill(struct worker *worker, const struct error *cause);

struct kernel_name {
    char text[sizeof((struct report *)0)->kernel + 1];
};
/* The kernel that it launched last, or "". */
struct kernel_name worker_kernel(const struct worker *worker);

/* In spawn.c: makes the worker's cache folder and environment, and starts its process with
 * `control` as WORKER_CONTROL_FD and `output` as stderr. Completes `setup`, whose strings stay
 * valid until the next call. */
cls_status worker_spawn(struct worker *worker, int control, int output, uv_exit_cb on_exit,
                        struct msg_setup *setup, struct error *error);
