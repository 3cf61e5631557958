/* Clients that come and go while the worker stays: one that resumes, those of a named session, and
 * one user's sessions in a worker that is kept. */
#pragma once

#include "common/base/list.h"
#include "protocol/transport/replay.h"
#include "protocol/wire/message.h"

struct session;

struct attachment {
    struct stream stream; /* what the link uses */
    struct session *session;
    struct replay replay;
    bool named;
    bool is_counted; /* its client has an attachment, and the link uses `stream` */
    bool may_resume; /* the end of its connection is not the end of the session */
    enum {
        ATTACHED,
        DETACHED,  /* all stays as it is, in case the same client resumes */
        CLEARING,  /* the last client will not resume, and the work that it left runs to its end */
        RESETTING, /* an unnamed session has ended */
        VACANT     /* nothing is left of it, or it has had no client yet */
    } state;
    bool may_be_kept;
    size_t permanent_objects;
    struct buffer unread; /* what the last socket still held when it was closed */
    size_t unread_used;
    bool has_input;     /* requests from that socket may be left to serve */
    bool has_orphans;   /* commands may wait for a client that will not come back */
    bool leaving;       /* the client has sent `leave` */
    bool clear_awaited; /* by the supervisor */
    bool is_new;        /* it has nothing of the last session of this name */
    char *former;       /* how the last session of this name ended, or NULL */
    struct list kept;   /* objects by name */
};

/* It starts VACANT. */
void attachment_init(struct attachment *attachment);
/* Puts the link of a session that can be resumed on attachment->stream, from the start. */
void attachment_begin(struct session *session, bool named, bool restart_only);
/* The supervisor's `attach`. Takes over `fd`. */
void attachment_take_client(struct session *session, int fd, const struct msg_attach *attach);
/* The client has gone. Exits unless the session can be resumed, or the worker may be kept. */
void attachment_lose_client(struct session *session);
/* The client will not come back, and the work that it left runs to its end. */
void attachment_begin_clearing(struct attachment *attachment);
/* The supervisor's `clear`. */
void attachment_drop_client(struct session *session);
/* The client's `leave`. */
void attachment_leave(struct session *session);
/* Tells a supervisor that waits for it when the last client's work has ended. Returns whether it
 * did. */
bool attachment_proceed(struct session *session);
