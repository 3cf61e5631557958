/* A named session's stream, which connects again when its link drops and carries on at the same
 * byte. Whichever thread meets the failure does the work, while the others wait for the lock. */
#pragma once

#include "client/link/channel.h"
#include "protocol/transport/replay.h"

struct resume {
    struct stream stream;
    pthread_mutex_t lock;
    struct replay replay;
    /* `current` starts as the session's own channel. `former` stays open for a while, since another
     * thread may be about to poll it. Both change under the session's lock too. */
    struct channel *current, *former;
};

/* Puts the session's link on session->resume.stream. */
cls_status resume_init(cls_session *session);
void resume_release(cls_session *session);
