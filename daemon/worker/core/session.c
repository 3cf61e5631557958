/* Answers that belong to no command, and the session's end. */
#include "session.h"

#include <unistd.h>

void session_confirm(struct session *session, const struct message *request) {
    if (request->tag)
        session_send(session, OP_done, request->tag, &(struct msg_done){0});
}

void session_refuse(struct session *session, const struct message *request,
                    const struct error *error) {
    struct msg_error reply = error_to_message(error, false);
    session_send(session, OP_error, request->tag, &reply);
}

void session_tell_supervisor(struct session *session, enum op op, const void *body) {
    struct error ignored;
    link_send(session->supervisor, op, 0, body);
    link_flush(session->supervisor, &ignored);
}

_Noreturn void session_end(struct session *session, const struct error *error) {
    struct msg_error fatal = error_to_message(error, true);
    session_tell_supervisor(session, OP_error, &fatal);
    session->hooks.send_fatal_error(session, &fatal);
    _exit(0);
}
