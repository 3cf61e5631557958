/* Opens and ends sessions. */
#include "devices.h"
#include "handle.h"
#include "protocol/clock.h"
#include "protocol/memfd.h"
#include "request.h"
#include "transfer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_PRINTED_BYTES (16 * MIB)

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
    pthread_mutex_lock(&session->lock);
    if (!session->failure.code) {
        session->failure = *reason;
        session->failure.full = NULL;
        session->failing = true;
    }
    pthread_mutex_unlock(&session->lock);
    transport_interrupt(&session->channel.transport);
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

void session_time_out(cls_session *session) {
    struct error error;
    pthread_mutex_lock(&session->lock);
    const char *kernel = session->last_kernel;
    error_format(&error, CLS_E_TIMEOUT, 0, "timed out after %g s, which ended the session%s%s%s",
                 session->settings.options.timeout, kernel ? "; kernel " : "", kernel ? kernel : "",
                 kernel ? " was launched last, and may be in an endless loop" : "");
    pthread_mutex_unlock(&session->lock);
    session_fail(session, &error);
}

cls_status session_failure(cls_session *session) {
    session_await(session, &session->ended, NEVER);
    *thread_error() = session->failure;
    return session->failure.code;
}

/* Where no descriptor came, as through a forwarded socket, the plain stream carries on. */
static cls_status take_ring(cls_session *session) {
    struct channel *channel = &session->channel;
    int fd = socket_stream_take(&channel->transport.socket);
    if (fd < 0)
        return CLS_OK;
    void *memory = NULL;
    cls_status status = memfd_map(fd, sizeof *session->memory, &memory, thread_error());
    close(fd);
    if (status)
        return status;
    session->memory = memory;
    link_send(&channel->link, OP_ring, 0, &(struct msg_ring){RING_VERSION});
    status = link_flush_until(&channel->link, NEVER, thread_error());
    ring_stream_init(&session->ring, memory, RING_REPLIES, &channel->transport.socket);
    channel->link.stream = &session->ring.stream;
    return status;
}

static cls_status open_session(cls_session *session) {
    struct msg_hello hello = {.check = session->settings.options.flags & CLS_CONNECT_CHECK};
    cls_status status = channel_open(&session->channel, &session->settings, hello,
                                     settings_deadline(&session->settings));
    if (status)
        return status;
    const struct msg_welcome *welcome = &session->channel.welcome->message.as.welcome;
    if (!welcome->device)
        return fail(CLS_E_PROTOCOL, "the daemon's welcome names no device");
    session->device = device_from_message(welcome->device);
    session->spin = LESSER(welcome->spin_us * MICROSECOND, SECOND);
    session->channel.link.place = transfer_place;
    status = take_ring(session);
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
    session->unthrottled = true;
    session->channel.transport.socket.stream.fd = -1;
    pthread_mutex_init(&session->send_lock, NULL);
    pthread_mutex_init(&session->lock, NULL);
    condition_init(&session->changed);
    condition_init(&session->progress.wake);
    condition_init(&session->notifier.wake);
    copiers_init(session);
    cls_status status = settings_init(&session->settings, options);
    if (!status)
        status = open_session(session);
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

void cls_session_abort(cls_session *session) {
    struct error error;
    error_format(&error, CLS_E_CANCELLED, 0, "the session was ended by its own program");
    if (session && !session_is_inherited(session))
        session_fail(session, &error);
}

static void stop_helper(cls_session *session, struct helper *helper) {
    pthread_mutex_lock(&session->lock);
    session->closing = true;
    pthread_cond_signal(&helper->wake);
    pthread_mutex_unlock(&session->lock);
    if (helper->started)
        pthread_join(helper->thread, NULL);
}

void cls_disconnect(cls_session *session) {
    if (!session)
        return;
    /* In a child, the locks may be held for good and the connection is still the parent's. */
    if (session_is_inherited(session)) {
        socket_stream_release(&session->channel.transport.socket);
        return;
    }
    cls_session_abort(session);
    session_await(session, &session->ended, NEVER);
    stop_helper(session, &session->progress);
    stop_helper(session, &session->notifier);
    copiers_release(session);
    handles_release(session);
    events_release(session);
    channel_close(&session->channel);
    settings_release(&session->settings);
    buffer_release(&session->printed);
    buffer_release(&session->findings);
    if (session->memory)
        munmap(session->memory, sizeof *session->memory);
    free(session);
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

void notice_print(cls_session *session, const struct message *message) {
    const cls_connect_options *options = &session->settings.options;
    struct bytes text = message->as.print.text;
    if (options->on_print) {
        options->on_print(text.data, text.size, options->user_data);
        return;
    }
    pthread_mutex_lock(&session->lock);
    bool full = session->printed.size >= MAX_PRINTED_BYTES;
    if (!full)
        buffer_append(&session->printed, text.data, text.size);
    else if (!session->printed_overflowed)
        buffer_printf(&session->printed, "\n[clserve: printf output was dropped here]\n");
    session->printed_overflowed = full;
    pthread_mutex_unlock(&session->lock);
}

size_t cls_take_printed(cls_session *session, char *text, size_t room) {
    if (session_is_inherited(session))
        return 0;
    pthread_mutex_lock(&session->lock);
    size_t size = LESSER(room, session->printed.size);
    if (size)
        memcpy(text, session->printed.data, size);
    buffer_drop_front(&session->printed, size);
    pthread_mutex_unlock(&session->lock);
    return size;
}
