/* Shares device time by user. Drivers slice it by process, so a user with eight sessions would take
 * eight shares; here a user who gets ahead of another busy user is held until that one catches up.
 */
#include "protocol/clock.h"
#include "user.h"
#include "worker.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How far a user may get ahead. Larger means fewer hand-overs and longer waits. */
#define LEAD (20.0 * MILLISECOND)
/* A user who has been away starts this far behind the others, and no further. */
#define CREDIT (50.0 * MILLISECOND)
#define IDLE_WINDOW (100 * MILLISECOND)
#define LOW_PRIORITY_WEIGHT (1.0 / 16)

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

static void sample(struct session *session, uint64_t now, uint64_t elapsed) {
    struct usage *usage = &session->usage;
    const struct report *report = session->worker->report;
    uint64_t before = report->busy_before, since = report->busy_since;
    usage->busy =
        growth(&usage->busy_seen, before + (since && since < now ? now - since : 0), elapsed);
    usage->cpu = 0;
    /* A kernel on a CPU device can rewrite the report, but not the kernel's own clock. */
    clockid_t clock;
    struct timespec time;
    if (session_is_on_cpu(session) && !clock_getcpuclockid(session->worker->process.pid, &clock) &&
        !clock_gettime(clock, &time))
        usage->cpu = growth(&usage->cpu_seen,
                            (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec, NEVER) /
                     GREATER(session->device->about.compute_units, 1);
    bool stopped = usage->held_since && session_is_on_cpu(session);
    usage->account->demanding |=
        2 * usage->busy > elapsed || (usage->held_since && report->wanting);
    if (stopped)
        usage->busy = 0;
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

/* Other programs use a CPU too, so a session pays for the time that it got, and for what it left
 * idle of its `share`. The least charge keeps one that only claims to be busy from holding others
 * for good. */
static uint64_t cpu_charge(uint64_t cpu, uint64_t share, uint64_t now) {
    if (share <= cpu)
        return cpu;
    uint64_t with_idle = cpu + (uint64_t)((double)share * idle_part(now));
    return GREATER(LESSER(with_idle, share), share / 8);
}

/* Sessions that are busy at the same time each have a part of the device. */
static void charge(struct session *session, uint64_t now, uint64_t elapsed, uint64_t all_busy) {
    struct supervisor *supervisor = session->supervisor;
    struct usage *usage = &session->usage;
    double part = all_busy > elapsed ? (double)elapsed / (double)all_busy : 1;
    uint64_t time = (uint64_t)((double)usage->busy * part);
    if (session_is_on_cpu(session))
        time = cpu_charge(usage->cpu, time, now);
    usage->device_time += time;
    session->user->device_time += time;
    supervisor->sessions.device_time[session->device->about.index] += time;
    if (!time)
        return;
    double weight = fairness_weight(supervisor, session->user) *
                    (session->low_priority ? LOW_PRIORITY_WEIGHT : 1);
    /* Competition is noticed at the end of a long tick. A small weight would turn that tick into
     * seconds of debt. */
    usage->account->used +=
        (double)time / (supervisor->sessions.contended ? weight : fmax(weight, 1));
}

/* On a GPU the worker holds its own launches back. On a CPU device it is stopped from outside. */
static void set_held(struct session *session, bool held, uint64_t now) {
    struct worker *worker = session->worker;
    if (held == (session->usage.held_since != 0) || !worker->ready || worker->killed)
        return;
    session->usage.held_since = held ? now : 0;
    if (session_is_on_cpu(session)) {
        uv_kill(-worker->process.pid, held ? SIGSTOP : SIGCONT);
        return;
    }
    worker->report->wanting = false;
    worker->report->held = held;
    if (!held)
        worker_send(worker, OP_resume, &(struct msg_resume){}, -1);
}

void fairness_tick(struct supervisor *supervisor, uint64_t now, uint64_t elapsed) {
    struct sessions *sessions = &supervisor->sessions;
    static struct {
        uint64_t busy;
        double least; /* used by a demanding account */
    } devices[MAX_DEVICES];
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        devices[session->device->about.index].busy = 0;
        devices[session->device->about.index].least = INFINITY;
        session->usage.account->demanding = false;
    }
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        sample(session, now, elapsed);
        devices[session->device->about.index].busy += session->usage.busy;
    }
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        struct account *account = session->usage.account;
        account->used = fmax(account->used, sessions->pace[account->device] - CREDIT);
        charge(session, now, elapsed, devices[account->device].busy);
    }
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        const struct account *account = session->usage.account;
        if (account->demanding)
            devices[account->device].least = fmin(devices[account->device].least, account->used);
    }
    sessions->contended = false;
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        struct account *account = session->usage.account;
        double least = devices[account->device].least, *pace = &sessions->pace[account->device];
        /* Time that nobody else wanted is no debt. */
        *pace = fmax(*pace, isinf(least) ? account->used : least);
        set_held(session, account->used > least + LEAD, now);
        sessions->contended |=
            session->usage.held_since || (account->demanding && account->used != least);
    }
}
