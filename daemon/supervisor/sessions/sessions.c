/* A session's life: its request, its worker, the hand-over of its socket, and its end. */
#include "causes.h"
#include "common/os/clock.h"
#include "endings.h"
#include "named.h"
#include "peer.h"
#include "resumption.h"
#include "spares.h"
#include "waiting.h"
#include "worker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A driver that starts holds locks that slow a session's first steps, so a spare starts later. */
#define SPARE_DELAY_MS 100
#define MUCH_MEMORY (16 * MIB)
/* A reset takes milliseconds. After this long, a new worker is the quicker way. */
#define RESET_MS 500

const struct error daemon_stopped = {CLS_E_DISCONNECTED, .text = "the daemon was stopped"};
static const struct error daemon_stopping = {CLS_E_UNREACHABLE, .text = "the daemon is stopping"};

void sessions_init(struct supervisor *supervisor) {
    struct sessions *sessions = &supervisor->sessions;
    uv_timer_init(supervisor->loop, &sessions->queue_timer);
    uv_timer_init(supervisor->loop, &sessions->spare_timer);
    uv_timer_init(supervisor->loop, &sessions->usage_timer);
    uv_timer_init(supervisor->loop, &sessions->contender_timer);
    sessions->contender_timer.data = supervisor;
    sessions->started_at = uv_now(supervisor->loop);
    sessions->usage_timer.data = sessions->queue_timer.data = sessions->spare_timer.data =
        supervisor;
    /* So that a client of the last daemon is not told the fate of another session. */
    sessions->last_id = (uint64_t)time(NULL) % 1000000 * 1000;
}

void sessions_warm_up(struct supervisor *supervisor) {
    struct error error;
    const struct device *device =
        devices_choose(supervisor, &(struct msg_hello){.device = ""}, &error);
    struct user *user = supervisor->users.own;
    if (device && user && !user->admission.sessions)
        spares_want(supervisor, user, device, 0);
}

static void destroy(struct session *session, const struct error *cause) {
    struct peer *peer = session->peer;
    list_remove(&session->node);
    list_remove(&session->in_all);
    list_remove(&session->ticket.node);
    sleep_release(session);
    free(session);
    if (peer) {
        peer->session = NULL;
        peer_dismiss(peer, cause);
    }
}

void session_request(struct peer *peer) {
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    if (hello->session)
        resumption_request(peer);
    else if (peer->supervisor->stopping)
        peer_dismiss(peer, &daemon_stopping);
    else if (*hello->name)
        named_request(peer);
    else
        session_create(peer);
}

uint64_t session_next_id(struct supervisor *supervisor) {
    while (session_find(supervisor, ++supervisor->sessions.last_id))
        continue;
    return supervisor->sessions.last_id;
}

struct session *session_allocate(struct supervisor *supervisor, struct user *user, uint64_t id) {
    struct session *session = malloc(sizeof *session);
    if (!session)
        return NULL;
    *session = (struct session){.supervisor = supervisor,
                                .id = id,
                                .user = user,
                                .since = uv_now(supervisor->loop),
                                .rest = {.active_at = clock_now(), .pocket = -1, .client = -1},
                                .files.fds = {-1, -1}};
    list_append(&supervisor->sessions.all, &session->in_all);
    return session;
}

void session_create(struct peer *peer) {
    struct supervisor *supervisor = peer->supervisor;
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    struct error error;
    const struct device *device = devices_choose(supervisor, hello, &error);
    if (!device) {
        peer_dismiss(peer, &error);
        return;
    }
    struct session *session = session_allocate(supervisor, peer->user, session_next_id(supervisor));
    if (!session) {
        (void)error_no_memory(&error);
        peer_dismiss(peer, &error);
        return;
    }
    session->device = device;
    session->ticket =
        (struct ticket){.applicant = &peer->user->admission, .device = device->about.index};
    session->peer = peer;
    session->low_priority = hello->low_priority;
    snprintf(session->name, sizeof session->name, "%s", hello->name);
    snprintf(session->client, sizeof session->client, "%s",
             *hello->client ? hello->client : "unnamed client");
    peer->session = session;
    list_append(&supervisor->sessions.waiting, &session->node);
    list_append(&supervisor->sessions.admission.tickets, &session->ticket.node);
    admission_run(supervisor);
}

struct session *session_find(struct supervisor *supervisor, uint64_t id) {
    SESSIONS_EACH (session, supervisor)
        if (session->id == id)
            return session;
    return NULL;
}

enum blame session_blame(struct supervisor *supervisor, struct user *user, uint64_t id,
                         cls_status code) {
    const struct cause *cause = causes_find(&supervisor->sessions, id, user);
    const struct session *session = session_find(supervisor, id);
    if (cause)
        return cause->blame;
    bool was_crowded_out =
        session && session->user == user && session->worker && session->worker->report->crowded_out;
    return code == CLS_E_MEMORY && was_crowded_out ? BLAME_OTHERS : BLAME_SESSION;
}

bool session_is_on_cpu(const struct session *session) {
    return device_is_cpu(session->device);
}

bool session_is_ending(const struct session *session) {
    const struct worker *worker = session->worker;
    return session->is_resetting || (worker && (worker->child.killed || worker->cause.code));
}

void session_displace(struct session *session) {
    struct peer *former = session->peer;
    struct error error;
    former->session = NULL;
    session->peer = NULL;
    session->idle_since = uv_now(session->supervisor->loop);
    sleep_lose_client(session);
    (void)named_tell_displaced(session->name, &error);
    /* The worker reads the old socket until it hears of the new one. To dismiss a peer that it
     * serves would discard input meanwhile, and leave holes in its requests. */
    if (former->state == PEER_SERVED)
        peer_close(former);
    else
        peer_dismiss(former, &error);
}

void session_attach(struct session *session, struct peer *peer) {
    session->peer = peer;
    peer->session = session;
    if (session->rest.phase == PHASE_ASLEEP)
        sleep_wake(session);
    else if (session->rest.phase == PHASE_AWAKE && session->worker && session->worker->ready)
        session_hand_over(session);
}

/* Decides whether the client can resume the session: after a dropped link, or only a restart. */
static void settle_resuming(struct session *session, const struct peer *peer) {
    bool outlasts_restart = swap_files_are_durable() &&
                            session->device->about.index != CHECKER_DEVICE &&
                            strs_contain(peer->hello->message.as.hello.features, "restart");
    session->may_resume =
        !*session->name && resumption_is_wanted(peer) && resumption_has_link_to_lose(peer);
    session->restart_only = outlasts_restart && !*session->name && !session->may_resume;
    if (*session->name || session->may_resume || session->restart_only)
        session->attachment = resumption_first_attachment();
}

/* Passes the peer's socket to the worker. */
static void send_attach(struct session *session, bool first) {
    const struct peer *peer = session->peer;
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    struct msg_attach attach = {
        .session = session->id,
        .user = session->user->name,
        .local = peer->identity.local,
        .features = hello->features,
        .attachment = session->attachment,
        .named = *session->name,
        .restart_only = session->restart_only,
        .about = *session->name ? sleep_describe(session) : NULL,
        .resume_ms = session->attachment ? resumption_patience_ms(session) : 0,
        .forwarded = session->is_forwarded,
        .resume = hello->session != 0,
        .received = hello->received,
        .former = first ? endings_find(session->user, session->name) : NULL};
    worker_send(session->worker, OP_attach, &attach, peer->socket.stream.fd);
}

void session_hand_over(struct session *session) {
    struct peer *peer = session->peer;
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    /* The worker's welcome must not land inside a frame of the supervisor's. */
    if (link_unsent(&peer->link)) {
        peer_cut_off(peer);
        return;
    }
    bool first = !session->attachment, resumes = hello->session;
    if (first)
        settle_resuming(session, peer);
    session->attempt = hello->attempt;
    session->is_forwarded = session->attachment && resumption_is_forwarded(peer);
    session->client_state = CLIENT_ATTACHED;
    session->worker->report->client_left = false;
    session->rest.active_at = clock_now();
    if (*session->name || session->supervisor->config.swap_always)
        swap_files_send(session);
    send_attach(session, first);
    peer_set_state(peer, PEER_SERVED);
    if (!resumes)
        endings_open(session->user, session->name);
    if (!first) {
        log_line(LEVEL_INFO, "session %" PRIu64 ": %s", session->id,
                 resumes ? "resumed" : "attached again");
        return;
    }
    log_line(LEVEL_INFO, "session %" PRIu64 ": %s (%s) on device %" PRIu64 ", worker %d",
             session->id, session->user->name, session->client, session->device->about.index,
             session->worker->child.process.pid);
    spares_want(session->supervisor, session->user, session->device, SPARE_DELAY_MS);
}

void session_leave_device(struct session *session) {
    session->supervisor->sessions.swap_time[session->device->about.index] +=
        session->worker->report->swap.time;
    usage_end(session);
    session->user->admission.sessions--;
    session_set_freeing(session, false);
    session->worker = NULL;
}

/* Call once it has no worker, or one that has nothing of it left. */
static void conclude(struct session *session, const struct error *cause) {
    struct supervisor *supervisor = session->supervisor;
    log_line(cause && cause->code == CLS_E_CRASHED ? LEVEL_WARNING : LEVEL_INFO,
             "session %" PRIu64 ": ended after %.3f s%s%s", session->id,
             (double)(uv_now(supervisor->loop) - session->since) / 1000, cause ? ": " : "",
             cause ? cause->text : "");
    if (cause)
        causes_record(session, cause);
    if (*session->name && (session->attachment || session->rest.has_checkpoint))
        endings_close(session->user, session->name, cause, !session->ended_by_owner);
    if (session->worker)
        session_leave_device(session);
    destroy(session, cause);
    named_advance(supervisor);
}

/* Call once the session's worker is ready. */
static void begin(struct session *session) {
    usage_send_limits(session);
    if (session->rest.phase == PHASE_WAKING)
        sleep_restore(session);
    else
        session_hand_over(session);
}

/* The worker has freed what the session's last client left. */
static void on_cleared(struct session *session) {
    if (session->is_resetting) {
        if (spares_keep(session->worker))
            conclude(session, NULL);
        else
            worker_kill(session->worker, NULL);
    } else if (session->client_state == CLIENT_CLEARING) {
        session->client_state = CLIENT_NONE;
        named_advance(session->supervisor);
    }
}

static void on_message(struct worker *worker, const struct message *message) {
    struct session *session = worker->owner;
    if (!worker->ready) {
        worker->ready = true;
        begin(session);
    } else if (message->op == OP_room) {
        usage_hear_room(session, &message->as.room);
    } else if (message->op == OP_gauge) {
        session->supervisor->hooks->hear_gauge(session, &message->as.gauge);
    } else if (message->op == OP_leave) {
        if (session->may_resume && !session->peer)
            session_finish(session, NULL);
        session->may_resume = false;
    } else if (message->op == OP_done) {
        on_cleared(session);
    } else {
        sleep_hear(session, message);
    }
}

/* For a new session whose worker found no room for its context. */
static void queue_again(struct session *session) {
    struct sessions *sessions = &session->supervisor->sessions;
    session_leave_device(session);
    list_remove(&session->node);
    list_append(&sessions->waiting, &session->node);
    list_append(&sessions->admission.tickets, &session->ticket.node);
}

static void on_gone(struct worker *worker) {
    struct session *session = worker->owner;
    const struct error *cause = worker->cause.code ? &worker->cause : NULL;
    if (session->is_resetting)
        spares_want(session->supervisor, session->user, session->device, 0);
    struct supervisor *supervisor = session->supervisor;
    bool lacked_room = !worker->ready && worker->report->found_device_full;
    if (lacked_room && session->peer && session->rest.phase == PHASE_AWAKE && !supervisor->stopping)
        queue_again(session);
    else if (!sleep_outlive_worker(session, cause))
        conclude(session, cause);
    if (lacked_room)
        supervisor->hooks->note_full(supervisor, worker->device);
}

static cls_status find_worker(struct session *session, bool without_driver, struct error *error) {
    static const struct worker_events events = {on_message, on_gone};
    struct supervisor *supervisor = session->supervisor;
    if (!usage_begin(session))
        return error_set(error, CLS_E_SYSTEM, "the daemon is out of memory or descriptors");
    struct worker *worker = spares_take(supervisor, session->user, session->device);
    struct worker_order order = {session->device->driver, session->device, session->user,
                                 without_driver};
    if (!worker && worker_start(supervisor, order, &events, session, &worker, error)) {
        usage_end(session);
        return error->code;
    }
    worker->events = &events;
    worker->owner = session;
    session->worker = worker;
    return CLS_OK;
}

void session_admit(struct session *session, bool without_driver) {
    struct supervisor *supervisor = session->supervisor;
    struct error error;
    bool is_waking = session->rest.phase == PHASE_WAKING;
    if (find_worker(session, without_driver, &error)) {
        if (is_waking)
            sleep_put_off(session, &error);
        else
            destroy(session, &error);
        return;
    }
    if (!is_waking)
        session->since = uv_now(supervisor->loop);
    session->user->admission.sessions++;
    list_remove(&session->node);
    list_append(&supervisor->sessions.admitted, &session->node);
    supervisor->hooks->plan_room(supervisor, true);
    if (session->worker->ready)
        begin(session);
}

static void on_slow_reset(uv_timer_t *timer) {
    worker_kill(timer->data, NULL);
}

/* Asks the worker of a session whose client has gone to get ready for its user's next. False if
 * it is not to be kept. */
static bool begin_reset(struct session *session) {
    struct worker *worker = session->worker;
    const struct report *report = worker->report;
    bool is_sound = worker->ready && !worker->child.killed && !worker->cause.code;
    bool is_at_rest = !report->stuck_since && !report->builds_running;
    if (!worker->may_be_kept || !session->usage.has_limits || !is_sound || !is_at_rest)
        return false;
    session->is_resetting = true;
    worker_send(worker, OP_clear, &(struct msg_clear){}, -1);
    uv_timer_start(&worker->child.timer, on_slow_reset, RESET_MS, 0);
    return true;
}

void session_set_freeing(struct session *session, bool freeing) {
    session->user->admission.freeing += freeing - session->freeing;
    session->freeing = freeing;
}

bool session_holds_much(const struct session *session) {
    return usage_device_bytes(session) > MUCH_MEMORY;
}

void session_finish(struct session *session, const struct error *cause) {
    session->may_resume = false;
    session->is_discarded |= !*session->name;
    if (!session->worker) {
        conclude(session, cause);
        return;
    }
    if (cause)
        causes_record(session, cause);
    bool resets = !cause && begin_reset(session);
    /* Otherwise the same user's next session could be refused the memory that this one is leaving,
     * or start a worker just before this one is free. */
    bool will_be_only_spare =
        resets && !spares_has_ready(session->supervisor, session->user, session->device);
    session_set_freeing(session, session_holds_much(session) || will_be_only_spare);
    if (resets)
        return;
    /* Only a kill stops a running kernel. */
    worker_kill(session->worker, cause);
    spares_want(session->supervisor, session->user, session->device, 0);
}

void session_discard(struct session *session, const struct error *cause) {
    bool loses_kept = cause == &daemon_stopped && session->rest.has_checkpoint;
    if (loses_kept && !session->is_discarded)
        log_line(LEVEL_WARNING,
                 "what the session \"%s\" kept is lost, since this daemon saves none",
                 session->name);
    session->is_discarded = true;
    if (!session->worker) {
        conclude(session, cause);
        return;
    }
    if (cause)
        causes_record(session, cause);
    worker_kill(session->worker, cause);
}

/* For a client that went, or was sent away, before a worker took it. */
static void lose_unserved_peer(struct session *session) {
    bool needs_no_worker = !session->worker && !session->rest.has_work;
    if (session->rest.phase == PHASE_WAKING && needs_no_worker)
        sleep_again(session);
    else if (session->rest.phase == PHASE_WAKING && session->worker && !session->rest.is_whole)
        worker_kill(session->worker, NULL);
}

void session_lose_peer(struct peer *peer, const struct error *cause) {
    struct session *session = peer->session;
    list_remove(&peer->in_contenders);
    if (!session)
        return;
    peer->session = NULL;
    session->peer = NULL;
    bool is_awake = session->rest.phase == PHASE_AWAKE;
    bool is_named = session->attachment && *session->name;
    bool may_come_back = !cause && (is_named || (session->may_resume && resumption_wait_ms(peer)));
    if (!is_awake && !peer->was_served) {
        lose_unserved_peer(session);
        return;
    }
    sleep_lose_client(session);
    if (is_awake && !session->worker)
        destroy(session, NULL);
    else if (session->supervisor->stopping && !is_awake && sleep_can_be_saved(session))
        sleep_expect_return(session);
    else if (!may_come_back)
        session_finish(session, cause);
    else if (session->supervisor->stopping && !sleep_can_be_saved(session))
        session_finish(session, is_named ? &daemon_stopped : NULL);
    else if (is_named)
        named_detach(session, peer);
    else
        resumption_await(session, peer);
}

void sessions_stop(struct supervisor *supervisor) {
    LIST_EACH (struct peer, peer, &supervisor->peers, node) {
        if (peer->state != PEER_WAITING)
            continue;
        if (peer->hello->message.as.hello.session)
            session_lose_peer(peer, &daemon_stopping); /* it waits to hear of the save */
        else
            peer_dismiss_for_now(peer, &daemon_stopping);
    }
    SESSIONS_EACH (session, supervisor)
        if (!session->peer && !sleep_can_be_saved(session))
            session_discard(session, *session->name ? &daemon_stopped : NULL);
    spares_stop(supervisor);
}

void sessions_release(struct supervisor *supervisor) {
    SESSIONS_EACH (session, supervisor)
        free(session);
    causes_release(&supervisor->sessions);
}
