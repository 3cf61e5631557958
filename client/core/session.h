/* A session, as the library's parts share it.
 *
 * `send_lock` guards the link's output and `lock` the rest; the first is taken before the second.
 * The link's input belongs to whichever thread is the reader (see reader.c). */
#pragma once

#include "channel.h"
#include "copiers.h"
#include "event.h"
#include "protocol/ring.h"
#include "resume.h"

#define EVENT_BUCKETS 16384

/* A helper thread that starts when it is first needed. */
struct helper {
    pthread_t thread;
    pthread_cond_t wake;
    bool started, asleep;
};

struct cls_session {
    struct channel channel;
    struct ring_stream ring;
    struct ring_memory *memory; /* NULL on the plain stream */
    struct settings settings;
    char *name; /* NULL unless it is a named session */
    struct resume resume;
    cls_device device;
    uint64_t spin;
    unsigned generation; /* of the process, which a fork changes */
    bool can_share;

    _Alignas(64) pthread_mutex_t send_lock;
    uint64_t last_tag;
    size_t sent_behind; /* backlog sent since a streamed transfer began */

    pthread_mutex_t lock;
    pthread_cond_t changed; /* a flag was set, or the reader has stepped down */
    atomic_bool reading;
    atomic_uint waiters; /* threads that wait while another reads */
    unsigned watchers;   /* threads that wait, and leave the reading to others */
    uint64_t reader_turns;
    struct helper progress, notifier;
    bool closing;
    unsigned launch_run; /* launches in a row on a distant link, counted up to 2 */

    atomic_bool has_left;    /* see cls_session_leave */
    atomic_bool send_failed; /* the reader is to end the session, with the daemon's reason if any */
    atomic_bool failure_told; /* a call has returned it */
    atomic_bool failing;
    struct error failure;              /* why, once `failing` */
    atomic_bool ended;                 /* every event has been failed */
    _Atomic(const char *) last_kernel; /* read and cleared under `lock` */

    cls_event *by_tag[EVENT_BUCKETS];
    struct list events;    /* all of them */
    struct list callbacks; /* that are due */
    atomic_size_t unfinished;
    atomic_size_t open_user_events, open_reads, open_streams, open_scatters, open_pulls;
    atomic_bool unthrottled; /* no streamed transfer is open, or a user event is */
    atomic_size_t pushed;    /* bytes of unfinished uploads that were sent unasked */

    struct list handles, shared;
    struct buffer free_ids;
    uint32_t last_id;

    struct list pulled; /* the reader's: uploads that the worker has asked for */
    struct copiers copiers;
    struct buffer printed;
    bool printed_overflowed;
    struct buffer findings; /* the checker's */
    _Atomic uint64_t sampled_launches;
};

/* Fails if the session is NULL, has ended, or belongs to the parent of a fork. */
cls_status session_check(cls_session *session);
bool session_is_inherited(const cls_session *session);
/* Starts to end the session. The first reason counts. */
void session_fail(cls_session *session, const struct error *reason);
/* Ends the session over a message from the daemon that makes no sense. */
void session_reject(cls_session *session, const struct message *message);
/* Sleeps until the link is ready for `events`, or for a short while. Returns as poll(2) does. */
int session_poll(cls_session *session, short events, uint64_t deadline);
/* Call it before each request, and with false before each wait. On a distant link, the launches
 * that follow another then share packets. */
void session_gather(cls_session *session, bool launch);
/* The session's timeout, for one wait. Start it zeroed. */
struct time_limit {
    uint64_t deadline;
    double held_seen;
};

/* Starts the limit at its first call, and then says whether time is left. The time for which the
 * daemon has held the session is added. */
bool session_has_time(cls_session *session, struct time_limit *limit);
/* session_await within the session's timeout. False: that has run out. */
bool session_await_in_time(cls_session *session, atomic_bool *flag);
/* Ends the session for running past its timeout. */
void session_time_out(cls_session *session);
/* Waits until the session has ended, and makes its reason the thread's error. */
cls_status session_failure(cls_session *session);

/* In reader.c. Reads the connection, or lets another thread do it, until `flag` is set or the
 * session has ended. False: the deadline came first. Whoever sets a flag holds `lock`, and calls
 * session_announce. */
bool session_await(cls_session *session, atomic_bool *flag, uint64_t deadline);
/* The same for a deadline that must be kept. A reader that sends an upload's bytes on a socket can
 * be held up for as long as the link is, so the progress thread does that. */
bool session_await_briefly(cls_session *session, atomic_bool *flag, uint64_t deadline);
void session_announce(cls_session *session);
/* Makes sure that events complete although nobody waits. `urgent`: bytes must flow now. */
cls_status session_keep_moving(cls_session *session, bool urgent);
/* With `lock` held. */
cls_status helper_wake(cls_session *session, struct helper *helper, void *(*main)(void *));

/* The reader calls these. A fault in the message ends the session. */
#define NOTICE(name, ...) void notice_##name(cls_session *session, const struct message *message);
#include "protocol/messages/table.def"
