/* Sessions: from a client's request for a device, through its wait, to the end of its worker. */
#pragma once

#include "devices.h"
#include "token.h"
#include "usage.h"

#include <uv.h>

#define REMEMBERED_CAUSES 1024
#define MAX_SESSION_NAME 255

struct peer;
struct supervisor;
struct user;

struct session {
    struct list node; /* in `waiting` or `admitted` */
    struct supervisor *supervisor;
    uint64_t id;
    struct user *user;
    const struct device *device;
    struct peer *peer;          /* NULL once the client has gone */
    struct worker *worker;      /* NULL while it waits */
    uint64_t since, wait_until; /* on the loop's clock; 0: no limit */
    size_t position;            /* as last told to the client */
    bool low_priority, freeing;
    char client[64];
    char name[MAX_SESSION_NAME + 1]; /* may be empty */
    uint64_t attachment;             /* counts a named session's clients */
    struct token_proof proof;        /* of its latest client; with no name if that was local */
    struct usage usage;
};

/* Why a session ended, kept for its client to ask. */
struct cause {
    uint64_t session;
    const struct user *user;
    struct kept_message *error;
};

struct sessions {
    struct list waiting, admitted;
    size_t on_device[MAX_DEVICES];
    uint64_t last_id, turns;
    struct cause causes[REMEMBERED_CAUSES];
    size_t cause_count;
    uint64_t device_time[MAX_DEVICES]; /* nanoseconds */
    double pace[MAX_DEVICES];          /* what the slowest busy account has used */
    bool contended;                    /* users compete, so the next tick must come soon */
    uint64_t started_at, last_tick;
    uv_timer_t queue_timer, spare_timer, usage_timer;
    struct list wishes; /* for spares */
};

void sessions_init(struct supervisor *supervisor);
/* Call once the devices are known. */
void sessions_warm_up(struct supervisor *supervisor);
/* Refuses those who wait and ends the spares. */
void sessions_stop(struct supervisor *supervisor);
void sessions_release(struct supervisor *supervisor);

/* Queues a peer that has greeted. */
void session_request(struct peer *peer);
/* The peer, which need not have a session, has gone or is being sent away for `cause`. */
void session_lose_peer(struct peer *peer, const struct error *cause);
/* Gives a waiting session its worker. */
void session_admit(struct session *session);

/* Gives the session's peer to its worker, which is ready. */
void session_hand_over(struct session *session);
bool session_is_on_cpu(const struct session *session);

/* In named.c. */
/* Attaches the peer to the session that it names, or refuses it. False: it needs a new session. */
bool named_attach(struct peer *peer);
/* Keeps a session whose client has gone. */
void named_detach(struct session *session);

/* In admission.c: admits the waiting sessions that there is room for, fairly among users. */
void admission_run(struct supervisor *supervisor);

/* In spares.c. A spare is a started worker that no session has yet. */
struct worker *spares_take(struct supervisor *supervisor, const struct user *user,
                           const struct device *device);
/* Tops up this user's spares on this device, after `delay_ms` at the latest. */
void spares_wish(struct supervisor *supervisor, struct user *user, const struct device *device,
                 uint64_t delay_ms);
void spares_stop(struct supervisor *supervisor);

/* In causes.c. */
void causes_record(const struct session *session, const struct error *error);
/* NULL if none is remembered. */
const struct msg_error *causes_find(const struct sessions *sessions, uint64_t session,
                                    const struct user *user);
void causes_release(struct sessions *sessions);
