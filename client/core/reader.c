/* Reads a session's connection.
 *
 * One thread at a time is the reader. A thread that must wait takes the job itself, so a reply
 * reaches it with no hand-over. The progress thread reads only while there is unfinished work and
 * nobody waits. */
#include "reader.h"

#include "common/os/clock.h"
#include "common/os/spin.h"
#include "session.h"
#include "transfer.h"

#define PROGRESS_TICK MILLISECOND
#define PROGRESS_IDLE_TICKS 50
#define PROGRESS_SPIN (200 * MICROSECOND)
#define CAUSE_SECONDS 5
/* A caller that waits has a reply coming, and would spin all that time in a GPU's own driver. */
#define WAITING_SPINS 4

static _Thread_local bool is_progress_thread;

static void (*const notices[OP_COUNT])(cls_session *, const struct message *) = {
    [OP_data] = transfer_receive,
#define NOTICE(name, ...) [OP_##name] = notice_##name,
#define REPLY(name, ...) [OP_##name] = event_receive,
#include "protocol/wire/messages/table.def"
};

/* A worker that died could not say why, but its supervisor knows. */
static void find_cause(cls_session *session, struct error *error) {
    struct error *own = thread_error(), saved = *own;
    struct msg_cause query = {session->channel.welcome->message.as.welcome.session};
    cls_status status = supervisor_ask(&session->settings, OP_cause, &query, OP_done,
                                       clock_after(CAUSE_SECONDS), NULL);
    if (status && status != CLS_E_UNREACHABLE && status != CLS_E_ADDRESS)
        *error = *own;
    else
        error_format(error, CLS_E_DISCONNECTED, 0,
                     "lost the daemon at %s, and with it the session and its arrays: %s%s",
                     session->settings.options.url, error->text,
                     status ? ", and the daemon no longer answers; see `clserve doctor`" : "");
    *own = saved;
}

static void end(cls_session *session, struct error *error) {
    bool is_unexplained = !session->failing && error->code == CLS_E_DISCONNECTED;
    if (is_unexplained && session->resume)
        resume_explain(session->resume, error);
    else if (is_unexplained && session->rejoin)
        rejoin_explain(session->rejoin, error);
    else if (is_unexplained)
        find_cause(session, error);
    session_fail(session, error);
    copiers_drain(session); /* after this, nothing touches the caller's memory */
    events_fail_all(session);
}

/* Returns whether anything moved. */
static bool step(cls_session *session) {
    struct link *link = &session->channel.link;
    struct message message;
    struct error error;
    if (session->failing) {
        error = session->waits.failure;
        end(session, &error);
        return true;
    }
    size_t filled = link->placed.filled;
    cls_status status = link_receive(link, &message, &error);
    if (status == CLS_E_BUSY && session->send_failed)
        status = error_set(&error, CLS_E_DISCONNECTED, "a request could not be sent");
    if (status == CLS_E_BUSY)
        return transfer_send_pulled(session) || filled != link->placed.filled || session->failing;
    if (status) {
        end(session, &error);
    } else if (message.op == OP_error && !message.tag) {
        error_from_message(&error, &message.as.error);
        session_fail(session, &error);
    } else if (notices[message.op]) { /* a newer daemon may send more */
        notices[message.op](session, &message);
    }
    return true;
}

/* `change` is 1 or -1. */
static void count_sleeper(cls_session *session, uint32_t change) {
    if (session->memory)
        session->memory->hints.sleepers += change;
}

static void sleep_on_link(cls_session *session, uint64_t deadline) {
    if (!session->memory) {
        session_poll(session, SOCKET_READ, deadline);
        return;
    }
    if (ring_arm(&session->ring) && session_poll(session, SOCKET_READ, deadline) > 0)
        ring_answer(&session->ring);
    if (session->ring.ended)
        session->ring.ended = session_has_lost_ring(session, deadline);
    ring_disarm(&session->ring);
}

/* On a ring, a tight loop sees the reply sooner than one that goes through the link and the clock.
 */
static void spin_briefly(cls_session *session, uint64_t spent, uint64_t budget) {
    spin_relax(spent, budget);
    for (int i = 0; session->memory && i < 32 && !ring_readable(&session->ring); i++)
        spin_pause();
}

static bool progress_may_stop(cls_session *session) {
    return session->waits.waiters || !session->counts.unfinished;
}

/* With `flag` NULL, this is the progress thread. Runs as the reader, without the lock. */
static void read_until(cls_session *session, atomic_bool *flag, uint64_t deadline) {
    uint64_t spin = flag ? WAITING_SPINS * session->spin : LESSER(session->spin, PROGRESS_SPIN);
    for (uint64_t idle_since = 0;
         !session->ended && !(flag ? *flag : progress_may_stop(session));) {
        if (step(session)) {
            idle_since = 0;
            if (deadline != NEVER && !link_has_frame(&session->channel.link) &&
                clock_now() >= deadline)
                return;
            continue;
        }
        uint64_t now = clock_now();
        if (!idle_since)
            idle_since = now;
        if (now - idle_since >= spin || now >= deadline || !spin_is_welcome(now)) {
            count_sleeper(session, flag ? 1 : 0);
            sleep_on_link(session, deadline);
            count_sleeper(session, flag ? (uint32_t)-1 : 0);
        } else {
            spin_briefly(session, now - idle_since, spin);
        }
        if (now >= deadline)
            return;
    }
}

/* Called and returns with the lock held. */
static void take_turn(cls_session *session, atomic_bool *flag, uint64_t deadline) {
    session->waits.reading = true;
    session->waits.reader_turns++;
    pthread_mutex_unlock(&session->waits.lock);
    read_until(session, flag, deadline);
    pthread_mutex_lock(&session->waits.lock);
    session->waits.reading = false;
    session_announce(session);
}

static void wait_for_reader(cls_session *session, atomic_bool *flag, uint64_t deadline) {
    session->waits.waiters++;
    pthread_mutex_unlock(&session->waits.lock);
    uint64_t start = clock_now(), spin = LESSER(session->spin, PROGRESS_SPIN);
    for (uint64_t now = start; !*flag && session->waits.reading &&
                               now < LESSER(start + spin, deadline) && spin_is_welcome(now);
         now = clock_now())
        spin_relax(now - start, spin);
    pthread_mutex_lock(&session->waits.lock);
    if (!*flag && !session->ended && session->waits.reading) {
        count_sleeper(session, 1);
        condition_wait(&session->waits.changed, &session->waits.lock, deadline);
        count_sleeper(session, (uint32_t)-1);
    }
    session->waits.waiters--;
}

bool session_await(cls_session *session, atomic_bool *flag, uint64_t deadline) {
    if (*flag)
        return true;
    session_gather(session, false);
    pthread_mutex_lock(&session->waits.lock);
    do {
        if (session->waits.reading)
            wait_for_reader(session, flag, deadline);
        else
            take_turn(session, flag, deadline);
    } while (!*flag && !session->ended && (deadline == NEVER || clock_now() < deadline));
    pthread_mutex_unlock(&session->waits.lock);
    return *flag || session->ended;
}

bool session_await_briefly(cls_session *session, atomic_bool *flag, uint64_t deadline) {
    if (*flag || session->memory || !session->counts.open_pulls ||
        session_keep_moving(session, true))
        return session_await(session, flag, deadline);
    pthread_mutex_lock(&session->waits.lock);
    session->waits.watchers++;
    while (!*flag && !session->ended && clock_now() < deadline)
        condition_wait(&session->waits.changed, &session->waits.lock, deadline);
    session->waits.watchers--;
    pthread_mutex_unlock(&session->waits.lock);
    return *flag || session->ended;
}

bool session_is_awaited(cls_session *session) {
    return !is_progress_thread || session->waits.waiters || session->waits.watchers;
}

void session_announce(cls_session *session) {
    if (session->waits.waiters || session->waits.watchers)
        pthread_cond_broadcast(&session->waits.changed);
}

/* On a crowded host it wakes on the caller's core, where a driver would do this work, and so holds
 * up no other thread of the program. */
static void await_tick(cls_session *session) {
    uint64_t now = clock_now();
    if (session->memory && !spin_is_welcome(now))
        thread_bind(ring_hinted_core(&session->memory->hints));
    else
        thread_unbind();
    condition_wait(&session->waits.progress.wake, &session->waits.lock, now + PROGRESS_TICK);
}

/* While the program is busy with the session, this ticks instead of being woken, so that an
 * asynchronous call costs no system call. */
static void *keep_moving(void *argument) {
    cls_session *session = argument;
    struct helper *self = &session->waits.progress;
    uint64_t turns_seen = 0;
    is_progress_thread = true;
    thread_set_manner(THREAD_PROMPT);
    pthread_mutex_lock(&session->waits.lock);
    for (int idle_ticks = 0; !session->waits.closing;) {
        bool neglected = turns_seen == session->waits.reader_turns || session->counts.open_streams;
        if (session->counts.unfinished && neglected && !session->waits.reading &&
            !session->waits.waiters)
            take_turn(session, NULL, NEVER);
        turns_seen = session->waits.reader_turns;
        idle_ticks = session->counts.unfinished ? 0 : idle_ticks + 1;
        self->asleep = idle_ticks > PROGRESS_IDLE_TICKS;
        if (session->waits.closing)
            break;
        if (self->asleep)
            condition_wait(&self->wake, &session->waits.lock, NEVER);
        else
            await_tick(session);
    }
    pthread_mutex_unlock(&session->waits.lock);
    return NULL;
}

cls_status helper_wake(cls_session *session, struct helper *helper, void *(*main)(void *)) {
    if (!helper->started && !session->waits.closing && thread_start(&helper->thread, main, session))
        return CLS_E_SYSTEM;
    helper->started |= !session->waits.closing;
    helper->asleep = false;
    pthread_cond_signal(&helper->wake);
    return CLS_OK;
}

cls_status session_keep_moving(cls_session *session, bool urgent) {
    struct helper *helper = &session->waits.progress;
    cls_status status = CLS_OK;
    pthread_mutex_lock(&session->waits.lock);
    if (urgent || helper->asleep || !helper->started)
        status = helper_wake(session, helper, keep_moving);
    pthread_mutex_unlock(&session->waits.lock);
    return status;
}
