/* Sessions: from a client's request for a device, through its wait, to the end of its worker. */
#pragma once

#include "daemon/supervisor/access/token.h"
#include "devices.h"
#include "sleep.h"
#include "swap_files.h"
#include "usage.h"

#include <uv.h>

#define REMEMBERED_CAUSES 1024
#define MAX_SESSION_NAME 255

struct peer;
struct supervisor;
struct user;

/* Whose fault a session's end was. */
enum blame { BLAME_SESSION, BLAME_UNKNOWN, BLAME_OTHERS };

/* The state of a named session's client. It takes a new one only in CLIENT_NONE. */
enum client_state {
    CLIENT_NONE,
    CLIENT_ATTACHED, /* its latest client is connected, or may resume */
    CLIENT_CLEARING  /* that client has gone, and its work is still ending */
};

struct session {
    struct list node; /* in `waiting`, `admitted` or `sleeping` */
    struct list in_all;
    struct supervisor *supervisor;
    uint64_t id;
    struct user *user;
    const struct device *device; /* NULL for a saved session, until sleep_find_device */
    struct peer *peer;           /* NULL once the client has gone */
    struct worker *worker;       /* NULL unless it is admitted */
    uint64_t since;              /* on the loop's clock */
    struct ticket ticket;
    size_t told_position;
    bool low_priority, freeing;
    bool is_resetting; /* its client has gone, and its worker is getting ready for another */
    char client[64];
    char name[MAX_SESSION_NAME + 1]; /* may be empty */
    uint64_t attachment;             /* names its client, if that can resume; else 0 */
    uint64_t attempt;                /* that client's latest */
    bool may_resume;                 /* it is unnamed, and outlasts its connection */
    bool restart_only;               /* it does so only across a restart */
    bool is_forwarded;               /* its latest connection came through a forwarded port */
    bool link_was_lost;              /* its latest connection did not end by being closed */
    enum client_state client_state;
    uint64_t idle_since, resumable_until; /* on the loop's clock */
    bool ended_by_owner;
    bool is_discarded; /* it is ending for good, with all that it has saved */
    struct usage usage;
    struct rest rest;
    struct swap_files files;
};

#define SESSIONS_EACH(item, supervisor)                                                            \
    LIST_EACH (struct session, item, &(supervisor)->sessions.all, in_all)

/* Why a session ended, kept for its client to ask. */
struct cause {
    uint64_t session;
    const struct user *user;
    struct kept_message *error;
    enum blame blame;
};

struct sessions {
    struct list all, waiting, admitted, sleeping;
    struct list contenders; /* peers that wait for a named session, in their order */
    struct admission admission;
    struct fair_share fair_share;
    uint64_t swap_time[MAX_DEVICES]; /* of workers that have gone */
    uint64_t last_id;
    struct cause causes[REMEMBERED_CAUSES];
    size_t cause_count;
    uint64_t started_at, last_tick;
    uv_timer_t queue_timer, contender_timer, spare_timer, usage_timer;
    struct list demands; /* requests for spares, served when spare_timer fires */
};

_Static_assert(MAX_DEVICES <= MAX_SCHEDULED_DEVICES, "the schedule has room for every device");

extern const struct error daemon_stopped;

void sessions_init(struct supervisor *supervisor);
/* Call once the devices are known. */
void sessions_warm_up(struct supervisor *supervisor);
/* Sends away those who wait, and ends the spares and the sessions that no client can come back to.
 */
void sessions_stop(struct supervisor *supervisor);
void sessions_release(struct supervisor *supervisor);

/* Finds a session for a peer that has greeted. */
void session_request(struct peer *peer);
uint64_t session_next_id(struct supervisor *supervisor);
/* A session that is on no list but `all`; NULL when memory runs out. */
struct session *session_allocate(struct supervisor *supervisor, struct user *user, uint64_t id);
/* Queues a new session for it. */
void session_create(struct peer *peer);
/* NULL if none has this id. */
struct session *session_find(struct supervisor *supervisor, uint64_t id);
/* The peer, which need not have a session, has gone or is being sent away for `cause`. */
void session_lose_peer(struct peer *peer, const struct error *cause);
/* Gives a waiting session its worker. One `without_driver` can only save it. */
void session_admit(struct session *session, bool without_driver);
/* Frees its place, once its worker has gone or has nothing of it left. */
void session_leave_device(struct session *session);

/* Ends an unnamed session that has no peer. `cause` is NULL if that is how it was meant to end. */
void session_finish(struct session *session, const struct error *cause);
/* Ends any session for good. It may be freed at once. */
void session_discard(struct session *session, const struct error *cause);
bool session_is_ending(const struct session *session);
/* While one is freeing, its user's next session waits for it. */
void session_set_freeing(struct session *session, bool freeing);
/* Whether its memory is worth that wait. */
bool session_holds_much(const struct session *session);

/* Sends away the session's peer, for another. */
void session_displace(struct session *session);
/* Gives a session that has no peer this one. */
void session_attach(struct session *session, struct peer *peer);
/* Gives the session's peer to its worker, which is ready. */
void session_hand_over(struct session *session);
bool session_is_on_cpu(const struct session *session);
/* Whether a failure with this code in one of the user's sessions, live or recent, was its own. */
enum blame session_blame(struct supervisor *supervisor, struct user *user, uint64_t id,
                         cls_status code);
