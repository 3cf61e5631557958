/* What the fair share needs of the machine: weights, samples and ways to hold a worker. */
#include "fairness.h"
#include "common/os/clock.h"
#include "daemon/supervisor/access/user.h"
#include "worker.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IDLE_WINDOW (100 * MILLISECOND)

/* The number in USER:NUMBER, or 0 if the text is not of that form. */
static double parse_weight(const char *text) {
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text)
        return 0;
    char *end;
    double weight = strtod(colon + 1, &end);
    return weight >= 0.01 && weight <= 1000 && !*end ? weight : 0;
}

cls_status fairness_check(const struct config *config, struct error *error) {
    for (size_t i = 0; i < config->weight.count; i++)
        if (!parse_weight(config->weight.items[i]))
            return error_set(error, CLS_E_INVALID,
                             "weight must be USER:NUMBER, from 0.01 to 1000, not \"%s\"",
                             config->weight.items[i]);
    return CLS_OK;
}

double fairness_weight(const struct supervisor *supervisor, const struct user *user) {
    const option_list *weights = &supervisor->config.weight;
    size_t size = strlen(user->name);
    for (size_t i = 0; i < weights->count; i++)
        if (!strncmp(weights->items[i], user->name, size) && weights->items[i][size] == ':' &&
            parse_weight(weights->items[i]))
            return parse_weight(weights->items[i]);
    return 1;
}

/* How much a counter has grown, which is never less than nothing or more than `most`. */
static uint64_t growth(uint64_t *seen, uint64_t value, uint64_t most) {
    uint64_t grown = value > *seen ? LESSER(value - *seen, most) : 0;
    *seen += grown;
    return grown;
}

/* A kernel on a CPU device can rewrite the report, but not the kernel's own clock. */
static uint64_t sample_cpu(struct session *session) {
    clockid_t clock;
    struct timespec time;
    if (!session_is_on_cpu(session) ||
        clock_getcpuclockid(session->worker->child.process.pid, &clock) ||
        clock_gettime(clock, &time))
        return 0;
    uint64_t used = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
    return growth(&session->usage.cpu_seen, used, NEVER);
}

static void sample(struct session *session, uint64_t now, uint64_t elapsed) {
    struct usage *usage = &session->usage;
    usage->cpu = sample_cpu(session);
    usage->busy = 0;
    usage->is_held_back = false;
    SHARES_EACH (share, session) {
        const struct device_report *report = usage_share_report(session, share);
        uint64_t before = report->busy_before, since = report->busy_since;
        uint64_t total = before + (since && since < now ? now - since : 0);
        share->claim.busy = growth(&share->busy_seen, total, elapsed);
        bool waits = share->held && report->wanting;
        share->claim.demands = waits || 2 * share->claim.busy > elapsed;
        usage->is_held_back |= waits || (usage->is_stopped && share->claim.busy);
        if (usage->is_stopped)
            share->claim.busy = 0;
        usage->busy += share->claim.busy;
    }
    /* A stopped worker cannot even read the requests that would make it busy. */
    if (usage->is_held_back || usage->is_stopped)
        usage->held_time += elapsed;
    if (usage->is_stopped)
        usage->stopped_while_stuck += elapsed;
}

/* The part of the machine's CPU time that nobody has used lately. */
static double idle_part(uint64_t now) {
    static uint64_t measured_at, idle_ticks;
    static double part = 1;
    if (now - measured_at < IDLE_WINDOW)
        return part;
    struct buffer text = {0};
    buffer_read_file(&text, "/proc/stat", MIB);
    char *at = strchr(buffer_text(&text), ' ');
    uint64_t ticks = 0;
    for (int field = 0; at && field < 4; field++) /* user, nice, system, idle */
        ticks = strtoull(at, &at, 10);
    buffer_release(&text);
    double all = (double)(now - measured_at) / 1e9 *
                 (double)(sysconf(_SC_CLK_TCK) * sysconf(_SC_NPROCESSORS_ONLN));
    part = ticks ? fmin((double)(ticks - idle_ticks) / all, 1) : 1;
    measured_at = now;
    idle_ticks = ticks;
    return part;
}

/* One process does the work of all its CPU devices, so its clock is divided by how busy each was.
 */
static uint64_t cpu_time_of(struct session *session, const struct share *share) {
    const struct usage *usage = &session->usage;
    const struct device *device = &session->supervisor->devices.items[share->claim.account->device];
    double part = usage->busy ? (double)share->claim.busy / (double)usage->busy : 1;
    return (uint64_t)((double)usage->cpu * part) / GREATER(device->about.compute_units, 1);
}

/* On a GPU the worker holds its own launches back. */
static void set_held(struct session *session, struct share *share, bool held) {
    struct worker *worker = session->worker;
    if (held == share->held || !worker->ready || worker->child.killed || session->is_resetting)
        return;
    share->held = held;
    if (session_is_on_cpu(session))
        return;
    usage_share_report(session, share)->wanting = false;
    usage_share_report(session, share)->held = held;
    if (!held)
        worker_send(worker, OP_resume, &(struct msg_resume){}, -1);
}

/* On a CPU device it is stopped from outside. */
static void stop_if_held(struct session *session) {
    bool held = false;
    SHARES_EACH (share, session)
        held |= share->held && session_is_on_cpu(session);
    if (held != session->usage.is_stopped && !session->worker->child.killed)
        child_signal(&session->worker->child, held ? SIGSTOP : SIGCONT);
    session->usage.is_stopped = held;
}

void fairness_tick(struct supervisor *supervisor, uint64_t now, uint64_t elapsed) {
    struct sessions *sessions = &supervisor->sessions;
    struct list claims = {0};
    bool cpu_is_busy = false;
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        sample(session, now, elapsed);
        SHARES_EACH (share, session) {
            share->claim.user = session->user;
            share->claim.weight = fairness_weight(supervisor, session->user);
            share->claim.is_on_cpu = session_is_on_cpu(session);
            share->claim.cpu = cpu_time_of(session, share);
            cpu_is_busy |= share->claim.is_on_cpu && share->claim.busy;
            list_append(&claims, &share->claim.node);
        }
    }
    fair_share_tick(&sessions->fair_share, &claims, elapsed, cpu_is_busy ? idle_part(now) : 1);
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        SHARES_EACH (share, session) {
            list_remove(&share->claim.node);
            session->usage.device_time += share->claim.charged;
            session->user->device_time += share->claim.charged;
            set_held(session, share, share->claim.must_hold);
        }
        stop_if_held(session);
    }
}
