/* A client's connection, as the supervisor sees it. */
#pragma once

#include "protocol/link.h"
#include "supervisor.h"
#include "user.h"

enum peer_state {
    PEER_GREETING,
    PEER_CONTROL, /* the supervisor answers its queries */
    PEER_WAITING, /* for the drivers' probes, its turn, or its worker's start */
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
    bool local;
    uid_t uid;                /* if local */
    struct token_proof proof; /* if not */
    struct user *user;
    struct user *acts_for; /* set by peer_adopt */
    struct kept_message *hello;
    struct session *session;
    uint64_t leave_by;
};

/* Takes over a connected socket. A peer that is not `local` needs a token. */
void peer_accept(struct supervisor *supervisor, int fd, bool local);
/* The same for one of the daemon's own helpers, which acts for `user`. */
void peer_adopt(struct supervisor *supervisor, int fd, struct user *user);
void peer_send(struct peer *peer, enum op op, uint64_t tag, const void *body);
/* Answers one query with an error. */
void peer_refuse(struct peer *peer, uint64_t tag, const struct error *error);
void peer_set_state(struct peer *peer, enum peer_state state);
/* Ends the connection, with a fatal error unless `error` is NULL or a worker has had the socket.
 * This discards its input, so it is not for a socket that a worker will go on reading. The peer
 * stays valid until the loop's next turn. */
void peer_dismiss(struct peer *peer, const struct error *error);
void peer_close(struct peer *peer);
/* Whether it may see and end other users' sessions. */
bool peer_is_administrator(const struct peer *peer);

/* Carries on with the peers that have waited for the drivers' probes. */
void peers_resume(struct supervisor *supervisor);

#define QUERY(name, ...) void query_##name(struct peer *peer, const struct message *message);
#include "protocol/messages/table.def"
