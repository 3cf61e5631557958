/* A worker process, as the supervisor sees it. Nothing that it says or shows is trusted. */
#pragma once

#include "daemon/common/report.h"
#include "daemon/supervisor/child/child.h"
#include "daemon/supervisor/schedule/starts.h"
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
    struct child child; /* its timer limits its start, and afterwards is the owner's to use */
    struct list node;
    struct supervisor *supervisor;
    const struct worker_events *events;
    void *owner;
    const struct driver *driver;
    const struct device *device; /* NULL for a probe */
    struct user *user;           /* NULL for a probe */
    struct report *report;
    bool ready, without_driver;
    struct holding holding; /* of its device, while it is a spare */
    bool may_be_kept;       /* for its user's next session, if this one ends cleanly */
    uint64_t fresh_bytes;   /* the host memory that it had before its first session */
    struct error cause;
    enum blame blame;
};

/* For a user on a device, or with both NULL to probe the driver. */
struct worker_order {
    const struct driver *driver;
    const struct device *device;
    struct user *user;
    bool without_driver;
};

cls_status worker_start(struct supervisor *supervisor, struct worker_order order,
                        const struct worker_events *events, void *owner, struct worker **started,
                        struct error *error);
/* `fd`, unless it is -1, goes along and stays the caller's. A worker that does not read is killed.
 */
void worker_send(struct worker *worker, enum op op, const void *body, int fd);
/* `cause` may be NULL. The first call counts. */
void worker_kill(struct worker *worker, const struct error *cause);

/* The starts that are under way on this device's driver. */
struct starts workers_starting(struct supervisor *supervisor, const struct device *device,
                               const struct user *user);
/* The host memory that it has now. */
uint64_t worker_resident_bytes(const struct worker *worker);

struct kernel_name {
    char text[sizeof((struct report *)0)->kernel + 1];
};
/* The kernel that it launched last, or "". */
struct kernel_name worker_kernel(const struct worker *worker);
