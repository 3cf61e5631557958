/* Has workers read their GPUs' free memory, and takes the daemon's own share off the rest. */
#include "foreign.h"

#include "common/os/clock.h"
#include "daemon/supervisor/sessions/worker.h"
#include "holdings.h"

#define INTERVAL SECOND
#define LIFETIME (3 * INTERVAL)
/* A worker takes a moment to load the vendor's library, so a short session is not asked. */
#define LEAST_AGE_MS 2000

static struct gauge {
    uint64_t asked_at, heard_at;
    uint64_t session; /* that was asked last */
    uint64_t own;     /* what the daemon held then */
    uint64_t foreign, latest;
    bool is_unknown;
} gauges[MAX_DEVICES];

static uint64_t own_bytes(struct supervisor *supervisor, const struct device *device) {
    struct device_totals totals = holdings_total(supervisor, device);
    return totals.arrays + totals.contexts;
}

/* Prefers the session that was asked last, whose worker has already loaded the library. */
static struct session *choose(struct supervisor *supervisor, const struct device *device,
                              uint64_t last) {
    struct session *chosen = NULL;
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        bool can_answer = session->device == device && session->rest.phase == PHASE_AWAKE &&
                          session->usage.has_limits && !session_is_ending(session) &&
                          uv_now(supervisor->loop) - session->since >= LEAST_AGE_MS;
        if (can_answer && (!chosen || session->id == last))
            chosen = session;
    }
    return chosen;
}

void foreign_ask(struct supervisor *supervisor, uint64_t now) {
    for (size_t i = 0; i < supervisor->devices.count; i++) {
        const struct device *device = &supervisor->devices.items[i];
        struct gauge *gauge = &gauges[i];
        bool is_due =
            !device_is_cpu(device) && !gauge->is_unknown && now >= gauge->asked_at + INTERVAL / 2;
        struct session *session = is_due ? choose(supervisor, device, gauge->session) : NULL;
        if (!session || session->usage.is_gauging)
            continue;
        uint64_t place = 0;
        while (device->driver->indexes[place] != i)
            place++;
        gauge->asked_at = now;
        gauge->session = session->id;
        gauge->own = own_bytes(supervisor, device);
        session->usage.is_gauging = true;
        worker_send(session->worker, OP_gauge, &(struct msg_gauge){place}, -1);
    }
}

/* Memory that the daemon frees or takes meanwhile can look foreign, but not twice in a row. Half a
 * context is what its own workers take beyond their reckoning. */
void foreign_hear(struct session *session, const struct msg_gauge *answer) {
    const struct device *device = session->device;
    struct gauge *gauge = &gauges[device->about.index];
    if (!session->usage.is_gauging)
        return;
    session->usage.is_gauging = false;
    gauge->is_unknown = answer->free.kind == NUMBER_NONE && !gauge->heard_at;
    if (answer->free.kind == NUMBER_NONE)
        return;
    uint64_t taken = device->about.memory - LESSER(answer->free.natural, device->about.memory);
    uint64_t own = GREATER(gauge->own, own_bytes(session->supervisor, device)) +
                   device_context_bytes(&device->about) / 2;
    uint64_t foreign = taken - LESSER(taken, own);
    gauge->foreign = LESSER(foreign, gauge->latest);
    gauge->latest = foreign;
    gauge->heard_at = clock_now();
    session->supervisor->hooks->plan_room(session->supervisor, true);
}

uint64_t foreign_bytes(const struct device *device, uint64_t now) {
    const struct gauge *gauge = &gauges[device->about.index];
    return now < gauge->heard_at + LIFETIME ? gauge->foreign : 0;
}
