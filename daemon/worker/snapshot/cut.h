/* Gives up on the work that a session has in the driver, so that the rest of it can be saved. */
#pragma once

struct session;

/* Fails that work, which poisons what it could write. The caller must keep the session's lock until
 * the worker exits. */
void cut_running_work(struct session *session);
