/* Keeps started workers for recent users, so that a session does not wait for its driver. */
#include "spares.h"

#include "daemon/supervisor/access/user.h"
#include "worker.h"

#include <stdlib.h>

/* A pending request to top up one user's spares on one device. */
struct spare_request {
    struct list node;
    struct user *user;
    const struct device *device;
};

static void on_expiry(uv_timer_t *timer) {
    worker_kill(timer->data, NULL);
}

static void on_message(struct worker *worker, const struct message *message) {
    if (worker->ready)
        return;
    log_line(LEVEL_DEBUG, "a spare is ready for %s: worker %d", worker->user->name,
             worker->child.process.pid);
    uv_timer_start(&worker->child.timer, on_expiry,
                   milliseconds(worker->supervisor->config.spare_seconds), 0);
}

static void on_gone(struct worker *worker) {
    if (worker->cause.code)
        log_line(LEVEL_WARNING, "a spare for %s ended: %s", worker->user->name, worker->cause.text);
}

static const struct worker_events events = {on_message, on_gone};

static bool is_spare(const struct worker *worker, const struct user *user,
                     const struct device *device) {
    return worker->events == &events && !worker->child.killed && worker->user == user &&
           worker->device == device;
}

struct worker *spares_take(struct supervisor *supervisor, const struct user *user,
                           const struct device *device) {
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        if (!is_spare(worker, user, device))
            continue;
        if (worker->ready)
            uv_timer_stop(&worker->child.timer);
        return worker;
    }
    return NULL;
}

static void top_up(struct supervisor *supervisor, const struct spare_request *request) {
    long long count = 0;
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        count += is_spare(worker, request->user, request->device);
    struct worker *worker;
    struct error error;
    for (; count < supervisor->config.spares; count++)
        if (worker_start(supervisor, request->device->driver, request->device, request->user,
                         &events, NULL, &worker, &error))
            log_line(LEVEL_WARNING, "no spare for %s: %s", request->user->name, error.text);
}

static void on_due(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    LIST_EACH (struct spare_request, request, &supervisor->sessions.demands, node) {
        if (!supervisor->stopping)
            top_up(supervisor, request);
        list_remove(&request->node);
        free(request);
    }
}

void spares_want(struct supervisor *supervisor, struct user *user, const struct device *device,
                 uint64_t delay_ms) {
    uv_timer_t *timer = &supervisor->sessions.spare_timer;
    struct spare_request *request = supervisor->stopping ? NULL : malloc(sizeof *request);
    if (!request)
        return;
    *request = (struct spare_request){.user = user, .device = device};
    list_append(&supervisor->sessions.demands, &request->node);
    if (!uv_is_active((uv_handle_t *)timer) || delay_ms < uv_timer_get_due_in(timer))
        uv_timer_start(timer, on_due, delay_ms, 0);
}

void spares_stop(struct supervisor *supervisor) {
    on_due(&supervisor->sessions.spare_timer);
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (worker->events == &events || !worker->user)
            worker_kill(worker, NULL);
}
