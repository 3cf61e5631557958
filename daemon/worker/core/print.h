/* Kernel printf. Drivers write it to descriptor 1, which is a pipe that a thread of ours empties.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <pthread.h>
#include <stdatomic.h>

struct session;

struct print {
    int pipe;
    pthread_mutex_t lock; /* its own, since a driver may print while the session's is held */
    struct buffer text;
    size_t dropped;
    atomic_bool waiting;
    bool possible; /* some program calls printf */
};

cls_status print_init(struct session *session, struct error *error);
/* Sends what has been printed. With `all`, that includes what is still in the pipe, so that it goes
 * ahead of the reply to the kernel that printed it. */
void print_forward(struct session *session, bool all);
/* Drops what has been printed and not sent, for a session that has ended. */
void print_reset(struct session *session);
