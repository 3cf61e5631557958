/* Keeps started workers for recent users, so that a session does not wait for its driver. */
#include "user.h"
#include "worker.h"

#include <stdlib.h>

struct wish {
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
             worker->process.pid);
    uv_timer_start(&worker->timer, on_expiry,
                   milliseconds(worker->supervisor->config.spare_seconds), 0);
}

static void on_gone(struct worker *worker) {
    if (worker->cause.code)
        log_line(LEVEL_WARNING, "a spare for %s ended: %s", worker->user->name, worker->cause.text);
}

static const struct worker_events events = {on_message, on_gone};

static bool is_spare(const struct worker *worker, const struct user *user,
                     const struct device *device) {
    return worker->events == &events && !worker->killed && worker->user == user &&
           worker->device == device;
}

struct worker *spares_take(struct supervisor *supervisor, const struct user *user,
                           const struct device *device) {
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        if (!is_spare(worker, user, device))
            continue;
        if (worker->ready)
            uv_timer_stop(&worker->timer);
        return worker;
    }
    return NULL;
}

static void grant(struct supervisor *supervisor, const struct wish *wish) {
    long long count = 0;
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        count += is_spare(worker, wish->user, wish->device);
    struct worker *worker;
    struct error error;
    for (; count < supervisor->config.spares; count++)
        if (worker_start(supervisor, wish->device->driver, wish->device, wish->user, &events, NULL,
                         &worker, &error))
            log_line(LEVEL_WARNING, "no spare for %s: %s", wish->user->name, error.text);
}

static void on_due(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    LIST_EACH (struct wish, wish, &supervisor->sessions.wishes, node) {
        if (!supervisor->stopping)
            grant(supervisor, wish);
        list_remove(&wish->node);
        free(wish);
    }
}

void spares_wish(struct supervisor *supervisor, struct user *user, const struct device *device,
                 uint64_t delay_ms) {
    uv_timer_t *timer = &supervisor->sessions.spare_timer;
    struct wish *wish = supervisor->stopping ? NULL : malloc(sizeof *wish);
    if (!wish)
        return;
    *wish = (struct wish){.user = user, .device = device};
    list_append(&supervisor->sessions.wishes, &wish->node);
    if (!uv_is_active((uv_handle_t *)timer) || delay_ms < uv_timer_get_due_in(timer))
        uv_timer_start(timer, on_due, delay_ms, 0);
}

void spares_stop(struct supervisor *supervisor) {
    on_due(&supervisor->sessions.spare_timer);
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (worker->events == &events || !worker->user)
            worker_kill(worker, NULL);
}
