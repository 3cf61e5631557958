/* A session, as the library's parts share it. docs/internals/threads.md gives its states.
 *
 * Each part has one lock, or one owner. Where they nest, the order is sender.lock,
 * waits.lock, and then the lock inside `resume` or `rejoin`. */
#pragma once

#include "client/link/channel.h"
#include "client/link/rejoin.h"
#include "client/link/resume.h"
#include "copiers.h"
#include "event.h"
#include "outflow.h"
#include "protocol/transport/ring.h"

#define EVENT_BUCKETS 16384

/* A helper thread that starts when it is first needed. */
struct helper {
    pthread_t thread;
    pthread_cond_t wake;
    bool started, asleep;
};

/* The link's output. Its lock is held for the whole of a frame. */
struct sender {
    _Alignas(64) pthread_mutex_t lock;
    uint64_t last_tag;
    _Atomic uint64_t tag_after_untagged; /* the first after the latest request that has none */
    size_t sent_behind;                  /* backlog sent since a streamed transfer began */
    /* A program may fill an upload's memory until it signals the event that the upload waits for.
     * Raised before each signal and read before each pull, without the lock, this orders the two
     * within the process, where ThreadSanitizer can see it. */
    atomic_uint signals;
};

/* Who waits for what, and which thread reads. Its atomics may be read without its lock. */
struct waits {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a flag was set, or the reader has stopped reading */
    atomic_bool reading;
    atomic_uint waiters;  /* threads that wait while another reads */
    atomic_uint watchers; /* threads that wait, and leave the reading to others */
    uint64_t reader_turns;
    struct helper progress, notifier;
    bool closing;
    unsigned launch_run;               /* launches in a row on a distant link, counted up to 2 */
    struct error failure;              /* why, once the session is `failing` */
    _Atomic(const char *) last_kernel; /* also set without the lock */
    cls_event *by_tag[EVENT_BUCKETS];
    struct list open_with_roles; /* unfinished events that have a role */
    struct list events;          /* all the others */
    struct list callbacks;       /* that are due */
};

/* Unfinished events, by their roles. Changed under waits.lock, and read without it. */
struct event_counts {
    atomic_size_t unfinished;
    atomic_size_t open_user_events, open_reads, open_streams, open_scatters, open_pulls;
    atomic_bool unthrottled; /* no streamed transfer is open, or a user event is */
    atomic_size_t pushed;    /* bytes of unfinished uploads that were sent unasked */
};

/* The handles and their ids. */
struct object_table {
    pthread_mutex_t lock;
    struct list handles, shared;
    struct buffer free_ids;
    uint32_t last_id;
};

/* Work on arrays that has not been sent yet; see client/arrays. Its lock comes before all others.
 */
struct deferred {
    pthread_mutex_t lock;
    struct list values, kept;
    size_t count;      /* of the values */
    struct value *due; /* one of them, which the next call is to compute; or NULL */
    uint64_t stamp;
    bool has_other_queues;
};

/* What kernels and the checker have reported, until the program takes it. */
struct session_output {
    pthread_mutex_t lock;
    struct buffer printed;
    bool printed_overflowed;
    struct buffer findings;
    _Atomic uint64_t sampled_launches;
};

struct cls_session {
    /* Fixed once it is open, except that the link's input is the reader's and its output the
     * sender's. */
    struct channel channel;
    struct ring_stream ring;
    struct ring_memory *memory; /* NULL on the plain stream */
    struct resume
        *resume; /* NULL unless its plain stream can be resumed; it then has the transport */
    struct rejoin *rejoin; /* NULL unless its ring outlasts a restart */
    struct settings settings;
    char *name; /* NULL unless it is a named session */
    cls_device device;
    uint64_t spin;
    unsigned generation; /* of the process, which a fork changes */
    bool can_share;
    bool avoids_waits;       /* a round trip costs more than a late error does; see answers.h */
    struct answers *answers; /* NULL if it remembers none */

    /* Each of these is set once, and never cleared. */
    atomic_bool has_left;    /* see cls_session_leave */
    atomic_bool send_failed; /* the reader is to end the session, with the daemon's reason if any */
    atomic_bool failing;     /* waits.failure says why */
    atomic_bool ended;       /* every event has been failed */
    atomic_bool failure_told; /* a call has returned it */

    struct sender sender;
    struct waits waits;
    struct event_counts counts;
    struct object_table objects;
    struct deferred deferred;
    struct session_output output;
    struct copiers copiers;
    struct outflow outflow;
    struct list in_remote; /* see leave.h */
    struct list pulled;    /* the reader's: uploads that the worker has asked for */
};

/* Fails if the session is NULL, has ended, or belongs to the parent of a fork. */
cls_status session_check(cls_session *session);
bool session_is_inherited(const cls_session *session);
/* Starts to end the session. The first reason counts. */
void session_fail(cls_session *session, const struct error *reason);
/* Ends the session over a message from the daemon that makes no sense. */
void session_reject(cls_session *session, const struct message *message);
/* Sleeps until the link is ready for `events`, or for a short while. Returns as poll(2) does. */
int session_poll(cls_session *session, unsigned events, uint64_t deadline);
/* For a ring whose socket has ended: waits a moment for another. True if there will be none. */
bool session_has_lost_ring(cls_session *session, uint64_t deadline);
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
/* Call before a name that is in waits.last_kernel is freed. */
void session_forget_kernel(cls_session *session, const char *kernel);
/* Ends the session for running past its timeout. */
void session_time_out(cls_session *session);
/* Waits until the session has ended, and makes its reason the thread's error. */
cls_status session_failure(cls_session *session);
