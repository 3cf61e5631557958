/* A named session's clients, which come and go while the worker stays. */
#pragma once

#include "protocol/list.h"
#include "protocol/message.h"
#include "protocol/replay.h"

struct session;

struct attachment {
    struct stream stream; /* what the link uses */
    struct replay replay;
    bool named;
    enum {
        ATTACHED,
        DETACHED, /* all stays as it is, in case the same client resumes */
        CLEARING  /* a new client waits while the last one's work ends */
    } state;
    struct kept_message *next; /* the new client's `attach` */
    int next_fd;
    struct list kept; /* objects by name */
};

/* Puts a named session's link on attachment->stream, from the start. */
void attachment_begin(struct session *session);
/* The client has gone. Exits unless the session is named. */
void attachment_lose_client(struct session *session);
/* Serves the supervisor's messages. */
void attachment_hear_supervisor(struct session *session);
/* Lets a waiting client in once the last one's work has ended. Returns whether it did. */
bool attachment_proceed(struct session *session);
