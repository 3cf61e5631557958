/* The bytes that a session sends over a network: whether they are packed and offered, and how. */
#pragma once

#include "event.h"
#include "history.h"
#include "protocol/wire/packer.h"

struct outflow {
    /* Fixed once the session is open. A local one does neither. */
    bool packs, has_store;
    bool is_loopback; /* the daemon is on this machine, with no tunnel in between */

    pthread_mutex_t lock; /* for these three; no other is taken under it */
    struct packer packer;
    struct history history;
    /* The store has lately had a piece that the history lacks, so every piece is offered first. */
    bool doubts_history;

    atomic_size_t copied; /* bytes of offered pieces that are kept in case they are asked for */
};

/* Once the session has been welcomed. */
void outflow_open(cls_session *session);
void outflow_release(cls_session *session);

/* Whether the link is slow enough for hashing and compressing to be worth a thought. */
bool outflow_is_slow(cls_session *session);
/* packer_pack, with the session's packer. */
void outflow_pack(cls_session *session, struct msg_data *part, bool continues,
                  struct packed_bytes *packed);
/* Sends the plain bytes of `part` for the event's upload, packed if the session packs. `continues`
 * is as for packer_pack. False: the connection has failed. */
bool outflow_send(cls_event *event, struct msg_data part, bool continues);
