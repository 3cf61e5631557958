/* The worker's end of the client's connection: dispatch, replies and the bound on the backlog. */
#pragma once

#include "daemon/worker/core/session.h"
#include "offers.h"
#include "protocol/transport/ring.h"
#include "protocol/wire/link.h"
#include "protocol/wire/packer.h"
#include "repeats.h"
#include "shared.h"

struct chunk;

struct connection {
    struct link link;
    struct session *session;
    request_handler *const *handlers; /* by op */
    struct socket_stream socket;
    struct ring_stream ring;
    bool may_share, ring_offered, on_ring, armed, trace;
    bool tells_waiting;    /* its client takes `waiting` messages */
    bool output_awaited;   /* a command is parked until output drains */
    uint64_t moved_at;     /* when a full backlog or blocked output last moved, or 0 */
    uint64_t checked_at;   /* for a stall */
    struct chunk *placed;  /* being filled by the link */
    struct chunk *sending; /* being sent by the link */
    struct repeats repeats;
    struct offers offers;
    struct sharing sharing;
    struct packer packer;
    struct packed_bytes packed; /* what the link sends in place of `sending` */
};

void connection_init(struct connection *connection);
/* Takes over `fd`, which is the client's connection from here on. */
void connection_take_socket(struct session *session, int fd);
/* The same, and sends the welcome. */
void connection_greet(struct session *session, int fd, const struct msg_attach *attach);
/* Has the link use the ring in the staging memory. */
void connection_enter_ring(struct session *session);
/* Passes on why the session's work waits. */
void connection_tell_waiting(struct session *session, const char *reason);
/* Sends an error in place of the welcome, and closes `fd`. */
void connection_turn_away(int fd, const struct error *error);
/* Closes it, and leaves the ring. */
void connection_close_socket(struct session *session);
/* The same, for its other holders too. */
void connection_hang_up(struct session *session);
/* Forgets all about the last client. */
void connection_restart(struct session *session);

/* These two return whether anything moved. */
bool connection_receive(struct session *session);
bool connection_flush(struct session *session);

/* Whether the backlog is full, so that no request is read. */
bool connection_is_paused(const struct session *session);
/* The ring, if watching it is all that the connection needs; else NULL. */
struct ring_stream *connection_quiet_ring(struct session *session);
/* Has the connection wake a sleeping thread. Returns how long it can wait, as for poll(2). */
int connection_arm(struct session *session);
void connection_disarm(struct session *session);
void connection_woken(struct session *session, uint32_t events);

/* The last frame, sent with patience. */
void connection_send_fatal_error(struct session *session, const struct msg_error *error);
/* The oldest descriptor that the client has passed, or -1. */
int connection_take_descriptor(struct session *session);
