/* Opens and ends sessions. */
#include "client/link/devices.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "common/os/spin.h"
#include "common/os/system.h"
#include "findings.h"
#include "handle.h"
#include "leave.h"
#include "reader.h"
#include "request.h"
#include "transfer.h"

#include <stdlib.h>
#include <string.h>

#define CLOSING_SECONDS 5

static unsigned generation;
static pthread_once_t fork_watch = PTHREAD_ONCE_INIT;

static void after_fork(void) {
    generation++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork);
}

bool session_is_inherited(const cls_session *session) {
    return session->generation != generation;
}

cls_status session_check(cls_session *session) {
    if (!session)
        return fail(CLS_E_INVALID, "the session, or a handle, is NULL");
    if (session_is_inherited(session))
        return fail(CLS_E_INVALID,
                    "this session was opened before a fork; connect again in the child");
    return session->ended ? session_failure(session) : CLS_OK;
}

void session_fail(cls_session *session, const struct error *reason) {
    pthread_mutex_lock(&session->waits.lock);
    if (!session->waits.failure.code) {
        session->waits.failure = *reason;
        session->waits.failure.full = NULL;
        session->failing = true;
    }
    pthread_mutex_unlock(&session->waits.lock);
    if (session->resume)
        resume_interrupt(session->resume);
    else if (session->rejoin)
        rejoin_interrupt(session->rejoin);
    else
        transport_interrupt(&session->channel.transport);
}

int session_poll(cls_session *session, unsigned events, uint64_t deadline) {
    struct transport *transport = &session->channel.transport;
    deadline = LESSER(deadline, clock_now() + SECOND);
    if (session->resume)
        return resume_wait(session->resume, events, deadline, session_is_awaited(session));
    int ready = socket_wait(transport->stream->fd, events, deadline);
    if (!ready && socket_is_silent(transport->network, SILENCE_SECONDS))
        transport_interrupt(transport);
    return ready;
}

bool session_has_lost_ring(cls_session *session, uint64_t deadline) {
    return !session->rejoin || rejoin_outwait(session->rejoin, deadline);
}

void notice_waiting(cls_session *session, const struct message *message) {
    if (*message->as.waiting.reason)
        settings_notify(&session->settings, "%s", message->as.waiting.reason);
}

static bool link_is_down(cls_session *session) {
    return (session->resume && resume_is_down(session->resume)) ||
           (session->rejoin && rejoin_is_down(session->rejoin));
}

/* TCP counts its window in packets, ten when a connection is new or has been idle. With a packet
 * for each launch, a run of them would wait a round trip for room. */
void session_gather(cls_session *session, bool launch) {
    if (!session->channel.transport.distant || !session->resume)
        return;
    pthread_mutex_lock(&session->waits.lock);
    bool was_on = session->waits.launch_run == 2;
    session->waits.launch_run = launch ? LESSER(session->waits.launch_run + 1, 2) : 0;
    if (was_on != (session->waits.launch_run == 2))
        resume_gather(session->resume, !was_on);
    pthread_mutex_unlock(&session->waits.lock);
}

/* A named session would carry on without its client. */
static void end_at_daemon(cls_session *session) {
    struct error saved = *thread_error();
    const struct msg_welcome *welcome = &session->channel.welcome->message.as.welcome;
    struct msg_end query = {.session = welcome->session, .attachment = welcome->attachment};
    supervisor_ask(&session->settings, OP_end, &query, OP_done, clock_after(CLOSING_SECONDS), NULL);
    *thread_error() = saved;
}

static void give_up(cls_session *session, const struct error *reason) {
    bool still_ours = session->name && !session->failing && !link_is_down(session);
    leave_for_good(session);
    session_fail(session, reason);
    if (still_ours)
        end_at_daemon(session);
}

void session_reject(cls_session *session, const struct message *message) {
    struct error error;
    struct buffer text = {0};
    message_describe(&text, message);
    error_format(&error, CLS_E_PROTOCOL, 0, "the daemon sent a message that fits no request: %s",
                 buffer_text(&text));
    buffer_release(&text);
    session_fail(session, &error);
}

double cls_session_held_seconds(cls_session *session) {
    if (link_is_down(session))
        return 0;
    struct error saved = *thread_error();
    struct msg_held query = {session->channel.welcome->message.as.welcome.session};
    struct kept_message *reply = NULL;
    supervisor_ask(&session->settings, OP_held, &query, OP_held_time, clock_after(CLOSING_SECONDS),
                   &reply);
    double seconds = reply ? (double)reply->message.as.held_time.microseconds / 1e6 : 0;
    message_destroy(reply);
    *thread_error() = saved;
    return seconds;
}

/* Holds from before this wait cannot be told apart, so they count once, up to one more timeout. */
bool session_has_time(cls_session *session, struct time_limit *limit) {
    if (!limit->deadline)
        limit->deadline = settings_deadline(&session->settings);
    if (limit->deadline == NEVER || clock_now() < limit->deadline)
        return true;
    double held = cls_session_held_seconds(session), more = held - limit->held_seen;
    limit->held_seen = held;
    if (more > 0)
        limit->deadline = clock_after(LESSER(more, session->settings.options.timeout));
    return more > 0;
}

bool session_await_in_time(cls_session *session, atomic_bool *flag) {
    struct time_limit limit = {settings_deadline(&session->settings)};
    while (!session_await(session, flag, limit.deadline))
        if (!session_has_time(session, &limit))
            return false;
    return true;
}

void session_forget_kernel(cls_session *session, const char *kernel) {
    pthread_mutex_lock(&session->waits.lock);
    atomic_compare_exchange_strong(&session->waits.last_kernel, &kernel, NULL);
    pthread_mutex_unlock(&session->waits.lock);
}

void session_time_out(cls_session *session) {
    struct error error;
    error_format(&error, CLS_E_TIMEOUT, 0, "timed out after %g s, which ended the session",
                 session->settings.options.timeout);
    pthread_mutex_lock(&session->waits.lock);
    const char *kernel = session->waits.last_kernel;
    if (link_is_down(session))
        error_format(&error, CLS_E_TIMEOUT, 0, "%s; the link to the daemon was down", error.text);
    else if (kernel)
        error_format(&error, CLS_E_TIMEOUT, 0,
                     "%s; kernel %s was launched last, and may be in an endless loop", error.text,
                     kernel);
    pthread_mutex_unlock(&session->waits.lock);
    give_up(session, &error);
}

cls_status session_failure(cls_session *session) {
    session_await(session, &session->ended, NEVER);
    session->failure_told = true;
    *thread_error() = session->waits.failure;
    return session->waits.failure.code;
}

/* Takes over `fd`. */
static cls_status take_ring(cls_session *session, int fd) {
    struct channel *channel = &session->channel;
    void *memory = NULL;
    cls_status status = memfd_map(fd, sizeof *session->memory, &memory, thread_error());
    if (!status) {
        session->memory = memory;
        link_send(&channel->link, OP_ring, 0, &(struct msg_ring){RING_VERSION});
        status = link_flush_until(&channel->link, NEVER, thread_error());
        ring_stream_init(&session->ring, memory, RING_REPLIES, &channel->transport.socket);
        channel->link.stream = &session->ring.stream;
    }
    if (!status && channel->welcome->message.as.welcome.attachment)
        return rejoin_create(channel, fd, &session->settings, session->name, &session->rejoin);
    descriptor_close(fd);
    return status;
}

static cls_status make_resumable(cls_session *session) {
    if (resume_create(&session->channel, &session->settings, session->name, &session->resume))
        return thread_error()->code;
    session->channel.link.stream = resume_stream(session->resume);
    leave_at_exit(session);
    return CLS_OK;
}

static cls_status open_session(cls_session *session) {
    const cls_connect_options *options = &session->settings.options;
    const char *priority = getenv("CLSERVE_PRIORITY");
    /* A recording only reads from the session that it names, and must never end it. */
    bool is_named = options->name && *options->name && !(options->flags & CLS_CONNECT_JOB);
    if (is_named && !(session->name = strdup(options->name)))
        return fail_no_memory();
    struct msg_hello hello = {.check = options->flags & CLS_CONNECT_CHECK,
                              .job = options->flags & CLS_CONNECT_JOB,
                              .low_priority = options->flags & CLS_CONNECT_LOW_PRIORITY ||
                                              (priority && !strcmp(priority, "low")),
                              .take_over = options->flags & CLS_CONNECT_TAKE_OVER,
                              .name = options->name};
    cls_status status = channel_open(&session->channel, &session->settings, hello,
                                     settings_deadline(&session->settings));
    if (status)
        return status;
    const struct msg_welcome *welcome = &session->channel.welcome->message.as.welcome;
    if (!welcome->device)
        return fail(CLS_E_PROTOCOL, "the daemon's welcome names no device");
    session->device = device_from_message(welcome->device);
    session->spin = LESSER(welcome->spin_us * MICROSECOND, SECOND);
    if (strcmp(session->device.type, "cpu") != 0)
        spin_heed_load();
    session->channel.link.place = transfer_place;
    outflow_open(session);
    /* Where no descriptor came, as through a forwarded socket, the plain stream carries on. */
    int ring = socket_stream_take(&session->channel.transport.socket);
    if (ring >= 0)
        status = take_ring(session, ring);
    else if (welcome->attachment)
        status = make_resumable(session);
    session->can_share = session->memory != NULL;
    return status;
}

cls_status cls_connect(const cls_connect_options *options, cls_session **out) {
    *out = NULL;
    cls_session *session = aligned_alloc(_Alignof(cls_session), sizeof *session);
    if (!session)
        return fail_no_memory();
    memset(session, 0, sizeof *session);
    pthread_once(&fork_watch, watch_forks);
    session->generation = generation;
    session->counts.unthrottled = true;
    session->channel.transport.socket.stream.fd = -1;
    pthread_mutex_init(&session->sender.lock, NULL);
    pthread_mutex_init(&session->waits.lock, NULL);
    pthread_mutex_init(&session->objects.lock, NULL);
    pthread_mutex_init(&session->deferred.lock, NULL);
    pthread_mutex_init(&session->output.lock, NULL);
    pthread_mutex_init(&session->outflow.lock, NULL);
    condition_init(&session->waits.changed);
    condition_init(&session->waits.progress.wake);
    condition_init(&session->waits.notifier.wake);
    copiers_init(session);
    cls_status status = settings_init(&session->settings, options);
    if (!status)
        status = open_session(session);
    if (!status) {
        answers_open(session);
        status = check_open(session);
    }
    if (status) {
        struct error error = *thread_error();
        session->ended = true;
        cls_disconnect(session);
        *thread_error() = error;
        return status;
    }
    *out = session;
    return CLS_OK;
}

static struct error own_ending(void) {
    struct error error;
    error_format(&error, CLS_E_CANCELLED, 0, "the session was ended by its own program");
    return error;
}

void cls_session_abort(cls_session *session) {
    struct error error = own_ending();
    if (!session || session_is_inherited(session))
        return;
    session->failure_told = true;
    give_up(session, &error);
}

static void stop_helper(cls_session *session, struct helper *helper) {
    pthread_mutex_lock(&session->waits.lock);
    session->waits.closing = true;
    pthread_cond_signal(&helper->wake);
    pthread_mutex_unlock(&session->waits.lock);
    if (helper->started)
        pthread_join(helper->thread, NULL);
}

void cls_disconnect(cls_session *session) {
    if (!session)
        return;
    /* In a child, the locks may be held for good and the connection is still the parent's. */
    if (session_is_inherited(session)) {
        socket_stream_release(&session->channel.transport.socket);
        if (session->resume)
            resume_forget(session->resume);
        return;
    }
    struct error saved = *thread_error();
    if (!session->ended)
        cls_session_leave(session);
    *thread_error() = saved;
    leave_now(session);
    struct error ending = own_ending();
    session_fail(session, &ending);
    session_await(session, &session->ended, NEVER);
    stop_helper(session, &session->waits.progress);
    stop_helper(session, &session->waits.notifier);
    copiers_release(session);
    if (session->memory)
        session->memory->hints.is_done = true;
    handles_release(session);
    events_release(session);
    outflow_release(session);
    answers_close(session);
    resume_destroy(session->resume);
    rejoin_destroy(session->rejoin);
    channel_close(&session->channel);
    free(session->name);
    settings_release(&session->settings);
    buffer_release(&session->output.printed);
    check_release(session);
    if (session->memory)
        pages_unmap(session->memory, sizeof *session->memory);
    system_free_aligned(session);
}

const cls_device *cls_session_device(const cls_session *session) {
    return &session->device;
}

const char *cls_session_transport(const cls_session *session) {
    return session->memory ? "ring" : session->channel.transport.name;
}

cls_status cls_session_ping(cls_session *session) {
    return request_call(session, OP_ping, &(struct msg_ping){0}, OP_done, NULL);
}
