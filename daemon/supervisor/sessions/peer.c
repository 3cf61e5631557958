/* A client's connection: the greeting, queries, and a clean end. */
#include "peer.h"

#include "drivers.h"
#include "resumption.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_QUERY_BYTES (2 * MIB)
#define MAX_UNSENT_BYTES MIB
#define QUERIES_PER_TURN 16
#define LEAVING_IDLE_MS 2000
#define LEAVING_MS 60000
#define RECHECK_MS 1000
#define IDENTIFYING_SECONDS 60

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct peer *peer) {
    if (peer->state == PEER_CLOSED)
        return;
    size_t unsent = link_unsent(&peer->link);
    bool reads =
        (peer->state <= PEER_CONTROL || peer->state == PEER_LEAVING) && unsent < MAX_UNSENT_BYTES;
    int events = reads ? UV_READABLE : UV_DISCONNECT;
    if (peer->awaits_request)
        events |= UV_READABLE;
    uv_poll_start(&peer->poll, events | (unsent ? UV_WRITABLE : 0), on_ready);
}

static void on_closed(uv_handle_t *handle) {
    struct peer *peer = handle->data;
    if (--peer->open_handles)
        return;
    link_release(&peer->link);
    message_destroy(peer->hello);
    free(peer);
}

void peer_close(struct peer *peer) {
    if (peer->state == PEER_CLOSED)
        return;
    if (!peer->user)
        peer->supervisor->greeting_count--;
    else
        peer->user->connections--;
    if (peer->state == PEER_SERVED && resumption_is_wanted(peer) &&
        socket_was_lost(peer->socket.stream.fd))
        peer->link_was_lost = true;
    peer->state = PEER_CLOSED;
    list_remove(&peer->node);
    uv_close((uv_handle_t *)&peer->poll, on_closed);
    uv_close((uv_handle_t *)&peer->timer, on_closed);
    socket_stream_release(&peer->socket);
    access_forget(&peer->identity);
    session_lose_peer(peer, NULL);
    peer->supervisor->hooks->peer_lost(peer);
}

void peer_cut_off(struct peer *peer) {
    peer->link_was_lost = true;
    shutdown(peer->socket.stream.fd, SHUT_RDWR);
    peer_close(peer);
}

void peer_set_state(struct peer *peer, enum peer_state state) {
    peer->state = state;
    peer->was_served |= state == PEER_SERVED;
    watch(peer);
}

void peer_await_request(struct peer *peer, bool on) {
    peer->awaits_request = on;
    watch(peer);
}

/* A failure shows up as the end of the input. */
static void flush(struct peer *peer) {
    struct error ignored;
    if (!link_flush(&peer->link, &ignored) && peer->state == PEER_LEAVING)
        shutdown(peer->socket.stream.fd, SHUT_WR);
    watch(peer);
}

void peer_send(struct peer *peer, enum op op, uint64_t tag, const void *body) {
    link_send(&peer->link, op, tag, body);
    flush(peer);
}

void peer_refuse(struct peer *peer, uint64_t tag, const struct error *error) {
    struct msg_error reply = error_to_message(error, false);
    peer_send(peer, OP_error, tag, &reply);
}

void peer_tell_waiting(struct peer *peer, size_t position, const char *reason) {
    if (!peer->was_served && !link_unsent(&peer->link) &&
        strs_contain(peer->hello->message.as.hello.features, "waiting"))
        peer_send(peer, OP_waiting, 0, &(struct msg_waiting){position, reason});
}

uint64_t peer_wait_limit(const struct peer *peer) {
    uint64_t wait_ms = peer->hello->message.as.hello.wait_ms;
    bool is_new = !peer->was_served && !peer->hello->message.as.hello.session;
    return wait_ms && is_new ? peer->greeted_at + LESSER(wait_ms, UINT32_MAX) : 0;
}

void peer_recheck(struct peer *peer) {
    if (!peer->acts_for && peer->state < PEER_LEAVING)
        access_recheck(&peer->identity);
}

static void on_timer(uv_timer_t *timer) {
    struct peer *peer = timer->data;
    struct error error;
    if (peer->state == PEER_LEAVING) {
        peer_close(peer);
    } else if (peer->state == PEER_GREETING) {
        error_format(&error, CLS_E_TIMEOUT, 0, "no whole greeting came within %g s",
                     peer->supervisor->config.greeting_seconds);
        peer_dismiss_for_now(peer, &error);
    } else if (peer->state == PEER_IDENTIFYING) {
        error_format(&error, CLS_E_BUSY, 0,
                     "the machine's directory of accounts has not answered for %d s",
                     IDENTIFYING_SECONDS);
        peer_dismiss_for_now(peer, &error);
    } else {
        peer_recheck(peer);
    }
}

static void dismiss(struct peer *peer, const struct error *error, bool is_transient) {
    if (peer->state >= PEER_LEAVING)
        return;
    if (error && peer->state != PEER_SERVED) {
        log_line(peer->user || error->code == CLS_E_DENIED ? LEVEL_INFO : LEVEL_DEBUG,
                 "refused %s: %s", peer->user ? peer->user->name : "a connection", error->text);
        struct msg_error fatal = error_to_message(error, true);
        fatal.transient = is_transient;
        link_send(&peer->link, OP_error, 0, &fatal);
    }
    peer->state = PEER_LEAVING;
    peer->leave_by = uv_now(peer->supervisor->loop) + (peer->user ? LEAVING_MS : 0);
    uv_timer_start(&peer->timer, on_timer, LEAVING_IDLE_MS, 0);
    access_forget(&peer->identity);
    session_lose_peer(peer, error);
    peer->supervisor->hooks->peer_lost(peer);
    flush(peer);
}

void peer_dismiss(struct peer *peer, const struct error *error) {
    dismiss(peer, error, false);
}

void peer_dismiss_for_now(struct peer *peer, const struct error *error) {
    dismiss(peer, error, true);
}

static void discard_input(struct peer *peer) {
    static char discarded[256 * KIB];
    ssize_t got = read(peer->socket.stream.fd, discarded, sizeof discarded);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        peer_close(peer);
    else if (got > 0 && uv_now(peer->supervisor->loop) < peer->leave_by)
        uv_timer_start(&peer->timer, on_timer, LEAVING_IDLE_MS, 0);
}

static void proceed(struct peer *peer) {
    if (peer->hello->message.as.hello.job) {
        peer->supervisor->hooks->record_job(peer);
        return;
    }
    if (!peer->hello->message.as.hello.control) {
        session_request(peer);
        return;
    }
    static const char *const features[] = {"hello"};
    peer->state = PEER_CONTROL;
    peer->link.max_frame = MAX_QUERY_BYTES;
    peer_send(peer, OP_welcome, 0,
              &(struct msg_welcome){.version = PROTOCOL_VERSION,
                                    .features = {features, COUNT_OF(features)},
                                    .daemon = CLSERVE_VERSION,
                                    .user = peer->user->name});
}

void peers_resume(struct supervisor *supervisor) {
    LIST_EACH (struct peer, peer, &supervisor->peers, node)
        if (peer->state == PEER_WAITING && !peer->session)
            proceed(peer);
}

static void let_in(struct peer *peer, struct user *user) {
    struct supervisor *supervisor = peer->supervisor;
    struct error error;
    peer->user = user;
    supervisor->greeting_count--;
    list_remove(&peer->node);
    list_append(&supervisor->peers, &peer->node);
    if (++user->connections > (size_t)supervisor->config.connections_per_user) {
        error_format(&error, CLS_E_LIMIT, 0, "%s has reached connections_per_user, which is %lld",
                     user->name, supervisor->config.connections_per_user);
        peer_dismiss_for_now(peer, &error);
        return;
    }
    if (peer->identity.local)
        uv_timer_stop(&peer->timer);
    else
        uv_timer_start(&peer->timer, on_timer, RECHECK_MS, RECHECK_MS);
    peer_set_state(peer, PEER_WAITING);
    devices_refresh(supervisor);
    if (!supervisor->devices.probing)
        proceed(peer);
}

static void on_decided(struct identity *identity, struct user *user, const struct error *refusal) {
    struct peer *peer = CONTAINER_OF(identity, struct peer, identity);
    bool is_new = peer->state == PEER_IDENTIFYING;
    if (user) {
        if (is_new)
            let_in(peer, user);
        return;
    }
    /* One that has been let in is sent away only by a denial, not by a look-up that failed. */
    if (!is_new && refusal->code != CLS_E_DENIED)
        return;
    /* A named session stays if its user has another way in. The client hears why when it resumes.
     */
    if (peer->state == PEER_SERVED && peer->session && *peer->session->name)
        peer_cut_off(peer);
    else
        dismiss(peer, refusal, refusal->code == CLS_E_BUSY);
}

static cls_status greet(struct peer *peer, const struct message *message, struct error *error) {
    if (message->op != OP_hello || !message->as.hello.version)
        return error_set(error, CLS_E_PROTOCOL,
                         "the first frame must be {\"op\": \"hello\", \"version\": %d}",
                         PROTOCOL_VERSION);
    if (!(peer->hello = message_keep(message)))
        return error_no_memory(error);
    peer->greeted_at = uv_now(peer->supervisor->loop);
    peer->state = PEER_IDENTIFYING;
    if (peer->acts_for)
        let_in(peer, peer->acts_for);
    else
        access_identify(&peer->identity, message->as.hello.token);
    if (peer->state == PEER_IDENTIFYING) {
        uv_timer_start(&peer->timer, on_timer, milliseconds(IDENTIFYING_SECONDS), 0);
        watch(peer);
    }
    /* A quick sign of life lets the client tell a slow daemon from a wrong address. */
    if (peer->state == PEER_IDENTIFYING || peer->state == PEER_WAITING)
        peer_tell_waiting(peer, 0, NULL);
    return CLS_OK;
}

/* A connection for queries becomes a session's. It stays the same user's. */
static void greet_again(struct peer *peer, const struct message *message) {
    struct error error;
    struct kept_message *hello =
        message->frame.size <= MAX_GREETING_BYTES ? message_keep(message) : NULL;
    if (!hello) {
        error_format(&error, CLS_E_LIMIT, 0, "a greeting has at most %zu bytes",
                     (size_t)MAX_GREETING_BYTES);
        peer_dismiss(peer, &error);
        return;
    }
    peer->supervisor->hooks->peer_lost(peer); /* no answer to a query may follow the welcome */
    message_destroy(peer->hello);
    peer->hello = hello;
    peer->greeted_at = uv_now(peer->supervisor->loop);
    peer_set_state(peer, PEER_WAITING);
    proceed(peer);
    if (peer->state == PEER_WAITING)
        peer_tell_waiting(peer, 0, NULL);
}

static void answer(struct peer *peer, const struct message *message) {
    query_handler *handler = peer->supervisor->hooks->queries[message->op];
    struct error error;
    if (handler) {
        handler(peer, message);
    } else if (message->op == OP_hello) {
        if (!message->as.hello.control)
            greet_again(peer, message);
    } else {
        error_format(&error, CLS_E_UNSUPPORTED, 0, "unknown query \"%.80s\"", message->name);
        peer_refuse(peer, message->tag, &error);
    }
}

static bool takes_input(const struct peer *peer) {
    return peer->state <= PEER_CONTROL && link_unsent(&peer->link) < MAX_UNSENT_BYTES;
}

static void receive(struct peer *peer) {
    struct message message;
    struct error error;
    for (int i = 0; i < QUERIES_PER_TURN && takes_input(peer); i++) {
        cls_status status = link_receive(&peer->link, &message, &error);
        bool is_greeting = peer->state == PEER_GREETING;
        if (status == CLS_E_BUSY)
            return;
        if (is_greeting && !status)
            status = greet(peer, &message, &error);
        if (status == CLS_E_DISCONNECTED)
            peer_close(peer);
        else if (status == CLS_E_INVALID && !is_greeting)
            peer_refuse(peer, message.tag, &error);
        else if (status)
            peer_dismiss(peer, &error);
        else if (!is_greeting)
            answer(peer, &message);
    }
}

static void wake_session(struct peer *peer) {
    peer_await_request(peer, false);
    peer->session->rest.has_work = true;
    if (!peer->supervisor->stopping || !sleep_can_be_saved(peer->session))
        sleep_wake(peer->session);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    struct peer *peer = poll->data;
    if (status < 0 || events & UV_DISCONNECT) {
        peer_close(peer);
        return;
    }
    if (events & UV_WRITABLE)
        flush(peer);
    if (peer->state == PEER_LEAVING)
        discard_input(peer);
    else if (peer->awaits_request)
        wake_session(peer);
    else
        receive(peer);
}

static void create(struct supervisor *supervisor, int fd, bool local, unsigned port,
                   struct user *acts_for) {
    if (supervisor->greeting_count >= (size_t)supervisor->config.max_greeting) {
        /* The oldest peer makes way, unless its greeting has come and only needs reading. */
        struct peer *oldest = LIST_FIRST_OF(&supervisor->greeting, struct peer, node);
        receive(oldest);
        if (!oldest->user)
            peer_close(oldest);
    }
    struct peer *peer = aligned_alloc(_Alignof(struct peer), sizeof *peer);
    if (peer)
        *peer = (struct peer){.supervisor = supervisor,
                              .identity = {.users = &supervisor->users,
                                           .fd = fd,
                                           .local = local,
                                           .decided = on_decided},
                              .port = port,
                              .acts_for = acts_for,
                              .open_handles = 2};
    if (!peer || !link_init(&peer->link, &peer->socket.stream, MAX_GREETING_BYTES)) {
        log_line(LEVEL_ERROR, "out of memory for a new connection");
        free(peer);
        close(fd);
        return;
    }
    socket_tune(fd);
    socket_stream_init(&peer->socket, fd, false);
    peer->link.exact = true;
    uv_poll_init(supervisor->loop, &peer->poll, fd);
    uv_timer_init(supervisor->loop, &peer->timer);
    peer->poll.data = peer->timer.data = peer;
    list_append(&supervisor->greeting, &peer->node);
    supervisor->greeting_count++;
    uv_timer_start(&peer->timer, on_timer, milliseconds(supervisor->config.greeting_seconds), 0);
    watch(peer);
}

void peer_accept(struct supervisor *supervisor, int fd, bool local, unsigned port) {
    create(supervisor, fd, local, port, NULL);
}

void peer_adopt(struct supervisor *supervisor, int fd, struct user *user) {
    create(supervisor, fd, true, 0, user);
}

bool peer_is_administrator(const struct peer *peer) {
    const option_list *names = &peer->supervisor->config.administrator;
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->items[i], peer->user->name))
            return true;
    const struct identity *identity = &peer->identity;
    return identity->local && !peer->acts_for && (!identity->uid || identity->uid == geteuid());
}
