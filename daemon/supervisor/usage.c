/* Each session's memory and kernel time, against its user's limits. */
#include "paths.h"
#include "peer.h"
#include "protocol/clock.h"
#include "protocol/memfd.h"
#include "protocol/text.h"
#include "worker.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONTENDED_TICK_MS 5
#define BUSY_TICK_MS 50
#define IDLE_TICK_MS 250
#define SLOW_CHECKS SECOND

static uint64_t device_limit(const struct session *session) {
    const struct config *config = &session->supervisor->config;
    uint64_t memory = session->device->about.memory;
    return config->device_memory_per_user ? LESSER(config->device_memory_per_user, memory)
                                          : memory / 100 * (uint64_t)config->device_memory_percent;
}

static uint64_t host_limit(const struct config *config) {
    return config->host_memory_per_user ? config->host_memory_per_user : uv_get_total_memory() / 2;
}

uint64_t usage_device_bytes(const struct session *session) {
    uint64_t claimed = session->user->ledger->lines[session->usage.line].device_bytes;
    return LESSER(claimed, session->device->about.memory);
}

static uint64_t resident_bytes(int pid) {
    struct buffer text = {0};
    buffer_read_file(&text, path_format("/proc/%d/statm", pid).text, KIB);
    const char *second = strchr(buffer_text(&text), ' ');
    uint64_t pages = second ? strtoull(second, NULL, 10) : 0;
    buffer_release(&text);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* A CPU device's arrays are in host memory too, but have their own limit. */
static void measure_host_memory(struct supervisor *supervisor) {
    LIST_EACH (struct user, user, &supervisor->users, node)
        user->host_bytes = user->excused_bytes = 0;
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        struct user *user = session->user;
        uint64_t bytes = session->worker->killed ? 0 : resident_bytes(session->worker->process.pid);
        uint64_t room = device_limit(session) - LESSER(device_limit(session), user->excused_bytes);
        uint64_t excused = session_is_on_cpu(session)
                               ? LESSER(LESSER(usage_device_bytes(session), room), bytes)
                               : 0;
        user->excused_bytes += excused;
        user->host_bytes += session->usage.host_bytes = bytes - excused;
    }
}

static void check_host_memory(struct supervisor *supervisor) {
    measure_host_memory(supervisor);
    uint64_t limit = host_limit(&supervisor->config);
    LIST_EACH (struct user, user, &supervisor->users, node) {
        struct session *largest = NULL;
        LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
            if (user->host_bytes > limit && session->user == user &&
                (!largest || session->usage.host_bytes > largest->usage.host_bytes))
                largest = session;
        if (!largest)
            continue;
        struct error error;
        error_format(&error, CLS_E_MEMORY, 0,
                     "your workers used %s of host memory, and host_memory_per_user is %s; this "
                     "session, the largest with %s, was ended",
                     text_size(user->host_bytes).text, text_size(limit).text,
                     text_size(largest->usage.host_bytes).text);
        worker_kill(largest->worker, &error);
    }
}

static void check_kernel_time(struct session *session, uint64_t now) {
    double limit = session->supervisor->config.kernel_seconds;
    uint64_t since = session->worker->report->stuck_since;
    if (!limit || !since || since >= now || (double)(now - since) < limit * 1e9)
        return;
    struct error error;
    error_format(
        &error, CLS_E_TIMEOUT, 0,
        "kernel %s, or one launched shortly before it, ran for %.1f s, and kernel_seconds is "
        "%g; it may be in an endless loop. The session was ended",
        worker_kernel(session->worker).text, (double)(now - since) / 1e9, limit);
    worker_kill(session->worker, &error);
}

/* A connected client's token is checked by its peer. */
static void check_token(struct session *session) {
    if (session->peer || !*session->proof.name ||
        !token_is_revoked(&session->supervisor->config, &session->proof))
        return;
    struct error error;
    error_format(&error, CLS_E_DENIED, 0, "the token of %s has been revoked", session->proof.name);
    worker_kill(session->worker, &error);
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    struct sessions *sessions = &supervisor->sessions;
    uint64_t now = clock_now();
    fairness_tick(supervisor, now, now - sessions->last_tick);
    bool busy = false;
    bool slow_checks = now / SLOW_CHECKS != sessions->last_tick / SLOW_CHECKS;
    sessions->last_tick = now;
    if (slow_checks)
        check_host_memory(supervisor);
    LIST_EACH (struct session, session, &sessions->admitted, node) {
        busy |= session->usage.busy > 0;
        check_kernel_time(session, now);
        if (slow_checks)
            check_token(session);
        if (slow_checks && session->peer && !session->peer->local &&
            socket_is_silent(session->peer->socket.stream.fd))
            peer_close(session->peer);
    }
    if (!list_empty(&sessions->admitted))
        uv_timer_start(timer, on_tick,
                       sessions->contended ? CONTENDED_TICK_MS
                       : busy              ? BUSY_TICK_MS
                                           : IDLE_TICK_MS,
                       0);
}

static struct account *open_account(struct session *session) {
    size_t device = session->device->about.index;
    LIST_EACH (struct account, account, &session->user->accounts, node)
        if (account->device == device && account->low_priority == session->low_priority)
            return account;
    struct account *account = malloc(sizeof *account);
    if (account) {
        *account = (struct account){.device = device, .low_priority = session->low_priority};
        list_append(&session->user->accounts, &account->node);
    }
    return account;
}

bool usage_begin(struct session *session) {
    struct user *user = session->user;
    struct sessions *sessions = &session->supervisor->sessions;
    struct error ignored;
    void *ledger = user->ledger;
    if ((!ledger &&
         memfd_make("clserve-ledger", sizeof *user->ledger, &user->ledger_fd, &ledger, &ignored)))
        return false;
    user->ledger = ledger;
    if (!(session->usage.account = open_account(session)))
        return false;
    size_t line = 0;
    while (user->line_taken[line])
        line++;
    user->line_taken[session->usage.line = line] = true;
    user->used_lines = GREATER(user->used_lines, line + 1);
    user->ledger->used_lines = (uint32_t)user->used_lines;
    user->ledger->lines[line].device = session->device->about.index;
    if (list_empty(&sessions->admitted)) {
        sessions->last_tick = clock_now();
        uv_timer_start(&sessions->usage_timer, on_tick, BUSY_TICK_MS, 0);
    }
    return true;
}

void usage_send_limits(struct session *session) {
    worker_send(session->worker, OP_limits,
                &(struct msg_limits){.line = session->usage.line,
                                     .device_bytes = device_limit(session),
                                     .shared_bytes = host_limit(&session->supervisor->config)},
                session->user->ledger_fd);
}

void usage_end(struct session *session) {
    struct ledger_line *line = &session->user->ledger->lines[session->usage.line];
    line->device_bytes = 0;
    line->shared_bytes = 0;
    session->user->line_taken[session->usage.line] = false;
}
