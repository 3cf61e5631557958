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
    bool may_resume; /* the end of its connection is not the end of the session */
    enum {
        ATTACHED,
        DETACHED,  /* all stays as it is, in case the same client resumes */
        CLEARING,  /* the last client will not resume, and the work that it left runs to its end */
        RESETTING, /* an unnamed session has ended */
        VACANT     /* nothing is left of it */
    } state;
    bool may_be_kept;
    size_t permanent_objects;
    struct buffer unread; /* what the last socket still held when it was closed */
    size_t unread_used;
    bool has_input;     /* requests from that socket may be left to serve */
    bool has_orphans;   /* commands may wait for a client that will not come back */
    bool leaving;       /* the client has sent `leave` */
    bool clear_awaited; /* by the supervisor */
    char *former;       /* how the last session of this name ended, or NULL */
    struct list kept;   /* objects by name */
};

/* Puts the link of a session that can be resumed on attachment->stream, from the start. */
void attachment_begin(struct session *session, const struct msg_attach *attach);
/* The client has gone. Exits unless the session can be resumed, or the worker may be kept. */
void attachment_lose_client(struct session *session);
/* Serves the supervisor's messages. */
void attachment_hear_supervisor(struct session *session);
/* Tells a supervisor that waits for it when the last client's work has ended. Returns whether it
 * did. */
bool attachment_proceed(struct session *session);
