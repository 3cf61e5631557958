/* Reads a session's connection, and waits for what it brings. */
#pragma once

#include "session.h"

/* Reads the connection, or lets another thread do it, until `flag` is set or the
 * session has ended. False: the deadline came first. Whoever sets a flag holds waits.lock, and
 * calls session_announce. */
bool session_await(cls_session *session, atomic_bool *flag, uint64_t deadline);
/* The same for a deadline that must be kept. A reader that sends an upload's bytes on a socket can
 * be held up for as long as the link is, so the progress thread does that. */
bool session_await_briefly(cls_session *session, atomic_bool *flag, uint64_t deadline);
/* For a thread that is about to sleep on the link: whether that holds the program up. */
bool session_is_awaited(cls_session *session);
void session_announce(cls_session *session);
/* Makes sure that events complete although nobody waits. `urgent`: bytes must flow now. */
cls_status session_keep_moving(cls_session *session, bool urgent);
/* With waits.lock held. */
cls_status helper_wake(cls_session *session, struct helper *helper, void *(*main)(void *));

/* The reader calls these. A fault in the message ends the session. */
#define NOTICE(name, ...) void notice_##name(cls_session *session, const struct message *message);
#include "protocol/wire/messages/table.def"
