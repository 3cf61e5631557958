/* A client's connection, as the supervisor sees it. */
#pragma once

#include "daemon/supervisor/access/access.h"
#include "protocol/wire/link.h"
#include "supervisor.h"

enum peer_state {
    PEER_GREETING,
    PEER_CONTROL,     /* the supervisor answers its queries */
    PEER_IDENTIFYING, /* its account is being looked up */
    PEER_WAITING, /* for the drivers' probes, a named session, its turn, or its worker's start */
    PEER_SERVED,  /* a worker has the socket; the supervisor watches for its end */
    PEER_LEAVING, /* its input is discarded, so that a reset does not destroy the last reply */
    PEER_CLOSED
};

struct peer {
    struct link link;
    struct list node;
    struct supervisor *supervisor;
    struct socket_stream socket;
    uv_poll_t poll;
    uv_timer_t timer;
    int open_handles;
    enum peer_state state;
    struct identity identity;
    unsigned port; /* the client's, if it is connected on loopback */
    struct user *user;
    struct user *acts_for; /* set by peer_adopt */
    struct kept_message *hello;
    struct session *session;
    uint64_t greeted_at, leave_by; /* on the loop's clock */
    struct list in_contenders;     /* while it waits for a named session */
    const char *told_reason;       /* for that wait */
    bool was_served;               /* a worker has had its socket */
    bool awaits_request;           /* its session sleeps until there is something to read */
    bool link_was_lost;            /* once it is closed: its client did not do that */
};

/* Takes over a connected socket. A peer that is not `local` needs a token. */
void peer_accept(struct supervisor *supervisor, int fd, bool local, unsigned port);
/* The same for one of the daemon's own helpers, which acts for `user`. */
void peer_adopt(struct supervisor *supervisor, int fd, struct user *user);
void peer_send(struct peer *peer, enum op op, uint64_t tag, const void *body);
/* Answers one query with an error. */
void peer_refuse(struct peer *peer, uint64_t tag, const struct error *error);
/* Sends `waiting`, if the client takes it. With position 0 it is only a sign of life. */
void peer_tell_waiting(struct peer *peer, size_t position, const char *reason);
/* When its wait for a session must end, on the loop's clock; 0 if it need not. */
uint64_t peer_wait_limit(const struct peer *peer);
/* Sends it away if it would no longer be let in. */
void peer_recheck(struct peer *peer);
void peer_set_state(struct peer *peer, enum peer_state state);
/* While `on`, its sleeping session is woken when the client sends anything. */
void peer_await_request(struct peer *peer, bool on);
/* Ends the connection, with a fatal error unless `error` is NULL or a worker has had the socket.
 * This discards its input, so it is not for a socket that a worker will go on reading. The peer
 * stays valid until the loop's next turn. */
void peer_dismiss(struct peer *peer, const struct error *error);
/* The same, with an error that is about this connection alone, so that its client may try again. */
void peer_dismiss_for_now(struct peer *peer, const struct error *error);
void peer_close(struct peer *peer);
/* Ends the connection without reading from it, so a worker that has it misses no byte in between.
 */
void peer_cut_off(struct peer *peer);
/* Whether it may see and end other users' sessions. */
bool peer_is_administrator(const struct peer *peer);

/* Carries on with the peers that have waited for the drivers' probes. */
void peers_resume(struct supervisor *supervisor);

#define QUERY(name, ...) query_handler query_##name;
#include "protocol/wire/messages/table.def"
