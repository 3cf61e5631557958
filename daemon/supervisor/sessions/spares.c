/* Keeps started workers for recent users, so that a session does not wait for its driver. */
#include "spares.h"

#include "daemon/supervisor/access/user.h"
#include "worker.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define RETRY_MS 50
/* A kept worker beyond the option `spares` stays this long, for a user who runs several loops. */
#define SURPLUS_MS 1000
/* Enough for the compiler, which a driver loads at the first build. */
#define MAX_GROWTH (512 * MIB)

/* A pending request to top up one user's spares on one device. */
struct spare_request {
    struct list node;
    struct user *user;
    const struct device *device;
    uint64_t due; /* on the loop's clock */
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

bool spares_include(const struct worker *worker) {
    return worker->events == &events;
}

/* With `user` NULL, anyone's. */
static bool is_spare(const struct worker *worker, const struct user *user,
                     const struct device *device) {
    return spares_include(worker) && !worker->child.killed && (!user || worker->user == user) &&
           worker->device == device;
}

static long long count(struct supervisor *supervisor, const struct user *user,
                       const struct device *device) {
    long long total = 0;
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        total += is_spare(worker, user, device);
    return total;
}

/* Of those that are ready, the one that would expire first. */
static bool goes_before(const struct worker *one, const struct worker *other) {
    if (one->ready != other->ready)
        return one->ready;
    return uv_timer_get_due_in(&one->child.timer) < uv_timer_get_due_in(&other->child.timer);
}

struct worker *spares_find(struct supervisor *supervisor, const struct user *user,
                           const struct device *device) {
    struct worker *best = NULL;
    LIST_EACH (struct worker, worker, &supervisor->workers, node)
        if (is_spare(worker, user, device) && (!best || goes_before(worker, best)))
            best = worker;
    return best;
}

bool spares_has_ready(struct supervisor *supervisor, const struct user *user,
                      const struct device *device) {
    const struct worker *best = spares_find(supervisor, user, device);
    return best && best->ready;
}

struct worker *spares_take(struct supervisor *supervisor, const struct user *user,
                           const struct device *device) {
    struct worker *worker = spares_find(supervisor, user, device);
    if (worker && worker->ready) {
        uv_timer_stop(&worker->child.timer);
        child_signal(&worker->child, SIGCONT);
    }
    return worker;
}

/* A device has no more spares than it has places for sessions. */
static void end_surplus(struct supervisor *supervisor, const struct device *device) {
    while (count(supervisor, NULL, device) > supervisor->config.sessions_per_device)
        worker_kill(spares_find(supervisor, NULL, device), NULL);
}

static struct spare_request *find_request(struct supervisor *supervisor, const struct user *user,
                                          const struct device *device) {
    LIST_EACH (struct spare_request, request, &supervisor->sessions.demands, node)
        if (request->user == user && request->device == device)
            return request;
    return NULL;
}

static void drop_request(struct spare_request *request) {
    list_remove(&request->node);
    free(request);
}

/* No limit watches a spare, and this one has run its user's code. So it is stopped. */
bool spares_keep(struct worker *worker) {
    struct supervisor *supervisor = worker->supervisor;
    child_signal(&worker->child, SIGSTOP);
    if (!worker->may_be_kept || worker->cause.code ||
        worker_resident_bytes(worker) > worker->fresh_bytes + MAX_GROWTH)
        return false;
    memset(worker->report, 0, sizeof *worker->report);
    worker->events = &events;
    worker->owner = NULL;
    long long surplus = count(supervisor, worker->user, worker->device) - supervisor->config.spares;
    uint64_t life = milliseconds(supervisor->config.spare_seconds);
    uv_timer_start(&worker->child.timer, on_expiry, surplus > 0 ? LESSER(life, SURPLUS_MS) : life,
                   0);
    struct spare_request *request = find_request(supervisor, worker->user, worker->device);
    if (request && surplus >= 0)
        drop_request(request);
    log_line(LEVEL_DEBUG, "a spare is kept for %s: worker %d", worker->user->name,
             worker->child.process.pid);
    end_surplus(supervisor, worker->device);
    return true;
}

/* False: the driver is busy with other starts. */
static bool top_up(struct supervisor *supervisor, const struct spare_request *request) {
    struct worker *worker;
    struct error error;
    struct worker_order order = {request->device->driver, request->device, request->user};
    while (count(supervisor, request->user, request->device) < supervisor->config.spares &&
           supervisor->hooks->has_room_for_context(supervisor, request->device)) {
        if (!starts_allow_spare(workers_starting(supervisor, request->device, request->user)))
            return false;
        if (worker_start(supervisor, order, &events, NULL, &worker, &error)) {
            log_line(LEVEL_WARNING, "no spare for %s: %s", request->user->name, error.text);
            break;
        }
        end_surplus(supervisor, request->device);
        supervisor->hooks->plan_room(supervisor, true);
    }
    return true;
}

static void on_due(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    LIST_EACH (struct spare_request, request, &supervisor->sessions.demands, node)
        if (request->due <= uv_now(supervisor->loop) && top_up(supervisor, request))
            drop_request(request);
    if (!list_empty(&supervisor->sessions.demands))
        uv_timer_start(timer, on_due, RETRY_MS, 0);
}

void spares_want(struct supervisor *supervisor, struct user *user, const struct device *device,
                 uint64_t delay_ms) {
    uv_timer_t *timer = &supervisor->sessions.spare_timer;
    struct spare_request *request = find_request(supervisor, user, device);
    if (supervisor->stopping || (!request && !(request = calloc(1, sizeof *request))))
        return;
    list_remove(&request->node);
    *request = (struct spare_request){
        .user = user, .device = device, .due = uv_now(supervisor->loop) + delay_ms};
    list_append(&supervisor->sessions.demands, &request->node);
    if (!uv_is_active((uv_handle_t *)timer) || delay_ms < uv_timer_get_due_in(timer))
        uv_timer_start(timer, on_due, delay_ms, 0);
}

void spares_stop(struct supervisor *supervisor) {
    LIST_EACH (struct spare_request, request, &supervisor->sessions.demands, node)
        drop_request(request);
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        worker->may_be_kept = false;
        if (worker->events == &events || !worker->user)
            worker_kill(worker, NULL);
    }
}
