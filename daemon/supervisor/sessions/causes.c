/* Keeps why sessions ended. A worker can die in mid-frame, so the cause cannot follow on the same
 * connection: the client asks for it on a new one. */
#include "causes.h"

#include "peer.h"
#include "worker.h"

const struct cause *causes_find(const struct sessions *sessions, uint64_t session,
                                const struct user *user) {
    for (size_t i = 0; i < REMEMBERED_CAUSES; i++) {
        const struct cause *cause = &sessions->causes[i];
        if (cause->error && cause->session == session && cause->user == user)
            return cause;
    }
    return NULL;
}

cls_status causes_recall(const struct sessions *sessions, uint64_t session, const struct user *user,
                         struct error *error) {
    const struct cause *cause = causes_find(sessions, session, user);
    return cause ? error_from_message(error, &cause->error->message.as.error) : CLS_OK;
}

void causes_record(const struct session *session, const struct error *error) {
    struct sessions *sessions = &session->supervisor->sessions;
    if (causes_find(sessions, session->id, session->user))
        return;
    struct cause *cause = &sessions->causes[sessions->cause_count++ % REMEMBERED_CAUSES];
    struct msg_error message = error_to_message(error, false);
    message_destroy(cause->error);
    *cause = (struct cause){session->id, session->user, message_create(OP_error, &message),
                            session->worker ? session->worker->blame : BLAME_SESSION};
}

void query_cause(struct peer *peer, const struct message *message) {
    struct error cause;
    if (causes_recall(&peer->supervisor->sessions, message->as.cause.session, peer->user, &cause))
        peer_refuse(peer, message->tag, &cause);
    else
        peer_send(peer, OP_done, message->tag, &(struct msg_done){0});
}

void causes_release(struct sessions *sessions) {
    for (size_t i = 0; i < REMEMBERED_CAUSES; i++)
        message_destroy(sessions->causes[i].error);
}
