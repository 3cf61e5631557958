/* Makes a session's objects and commands again from its manifest. */
#pragma once

#include "stream.h"

struct replay_order {
    struct bytes manifest;
    /* NULL: only what the session kept, and `loss` is why the marked things are not there. */
    const struct stream_source *source;
    const char *loss;
};

/* Arrays stay away until a command names them. Programs are built in their turn. It claims the
 * places of all copies. */
cls_status manifest_replay(struct session *session, const struct replay_order *order,
                           struct error *error);
