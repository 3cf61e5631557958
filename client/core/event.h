/* A request that awaits its reply, and then its result. */
#pragma once

#include "common/base/list.h"
#include "view.h"

#include <stdatomic.h>

enum event_role {
    ROLE_USER = 1,
    ROLE_READ = 2,   /* it writes to host memory */
    ROLE_STREAM = 4, /* it needs the reader to move its bytes */
    ROLE_UPLOAD = 8,
    ROLE_SCATTER = 16, /* it is a read into memory that is not contiguous */
    ROLE_BUILD = 32    /* it makes a program or kernel, and its caller may have gone on */
};

struct cls_event {
    struct list node;
    cls_session *session;
    cls_event *next_in_bucket;
    uint64_t tag;
    unsigned references;
    atomic_uint roles; /* changed under waits.lock */
    atomic_bool signalled;
    bool timed;
    enum op expected; /* its reply, which is kept unless it is `done` */
    atomic_bool done;
    atomic_bool released;  /* its host memory is no longer needed */
    atomic_bool delivered; /* the daemon has all of an upload's bytes, or they are on their way */
    cls_status status;
    struct kept_message *reply; /* also for an `error` */
    cls_times times;
    struct list callbacks;
    struct presumption *presumption; /* may be NULL; see answers.h */

    struct host host;      /* empty unless the library itself moves the bytes in chunks */
    uint64_t direct_bytes; /* the size of a transfer that has no chunks */
    size_t pushed;         /* its part of session->counts.pushed */
    _Atomic uint64_t moved;
    uint64_t claimed; /* bytes that the daemon has sent or asked for */
    struct list in_pulled;
    struct offering *offering; /* of an upload that is offered by its digests, else NULL */
};

/* NULL sets the thread's error. The caller has the one reference. */
cls_event *event_create(cls_session *session, unsigned roles);
/* One more reference, for cls_event_destroy to drop. */
void event_hold(cls_event *event);
/* Enters it under a tag, for its reply to find. Fails if the session has ended. */
bool event_register(cls_event *event, uint64_t tag);
/* Waits within the session's timeout, for event->done or event->released. */
cls_status event_await(cls_event *event, atomic_bool *flag);
/* Makes a finished event's failure the thread's error. */
cls_status event_result(cls_event *event);

/* Whether a write's bytes have been taken. */
bool event_is_sent(const cls_event *event);
/* Sets `released`. */
void event_release(cls_event *event);
/* For an upload on a socket. The first has the reader attend to it, unless it is `delivered`. The
 * second sets that and `released`, and ends the reader's part. */
void event_stream(cls_event *event);
void event_deliver(cls_event *event);

/* A new reference to the latest unfinished event that has all these roles, or NULL. */
cls_event *events_hold_open(cls_session *session, unsigned roles);
/* The same for an upload or a build whose bytes the worker may still ask for. */
cls_event *events_hold_open_pull(cls_session *session);
/* Whether unfinished work may still read or write the program's memory. */
bool events_use_host_memory(cls_session *session);

/* For the reader. An event that it finds stays valid until the reader itself completes it. */
cls_event *event_find(cls_session *session, uint64_t tag);
void event_receive(cls_session *session, const struct message *reply);
void events_fail_all(cls_session *session);

void events_release(cls_session *session);
