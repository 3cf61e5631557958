/* Requests that need not wait, because the daemon has answered them before.
 * docs/guide/round-trips.md says what is remembered, and what makes that safe. */
#pragma once

#include "client/link/answer_cache.h"
#include "client/link/base.h"

#include <stdatomic.h>

struct handle;

/* What an object was made from. Objects with the same key get the same answers. */
struct recipe {
    struct digest key;
    struct digest answer; /* the key of the remembered answer that describes the object */
};

/* A session's. */
struct answers {
    struct answer_cache cache;
    struct recipe origin;         /* of the daemon, the user and the default device */
    _Atomic(char *) late_failure; /* see answers_take_failure */
};

/* Settles whether the session avoids waits. Without memory, it then remembers nothing. */
void answers_open(cls_session *session);
void answers_close(cls_session *session);

/* The recipe of a context, which is NULL for the default one. NULL if nothing about it is
 * remembered. */
const struct recipe *context_recipe(cls_session *session, const cls_context *context);
/* The key of a question about an object. `question` is a request with 0 for every id, since those
 * differ from run to run. False if `about` is NULL, or memory runs out. */
bool answer_key(const struct recipe *about, enum op op, const void *question, struct digest *key);
/* Does nothing if memory runs out. */
void handle_set_recipe(struct handle *handle, struct recipe recipe);

/* A question whose answer never changes. */
struct question {
    const struct recipe *about; /* may be NULL, and then the daemon is always asked */
    enum op op;
    const void *body; /* as for answer_key */
};

/* request_call, unless the answer is remembered. A failure is never remembered. */
cls_status question_ask(cls_session *session, struct question question, const void *request,
                        enum op expected, struct kept_message **reply);
/* For a question that only the daemon's success answers. */
bool question_is_proven(cls_session *session, struct question question);
void question_prove(cls_session *session, struct question question);

/* Creates the handle's object. A session that avoids waits does not wait, unless `doubt` names a
 * question that the daemon has yet to prove. After a failure, the handle is destroyed. */
cls_status handle_open(struct handle *handle, enum op op, const void *request,
                       const struct question *doubt);

/* What a request has taken for granted, until its reply comes. */
struct presumption {
    bool was_remembered; /* the caller has gone on with the answer under `key` */
    struct digest key;
    struct buffer content; /* of a program that was sent by its digest */
};

/* An event that owns the presumption. NULL sets the thread's error, and releases the content. */
cls_event *presumption_create_event(cls_session *session, unsigned roles,
                                    struct presumption presumption);
void presumption_destroy(struct presumption *presumption);
/* For the reader, when an event that has one fails. */
void presumption_fail(cls_event *event, const struct msg_error *error);
/* Why a request failed after its call had returned a remembered answer, or NULL. It gives each text
 * once, and the caller frees that. */
char *answers_take_failure(cls_session *session);
