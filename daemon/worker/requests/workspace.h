/* What a queue keeps for the built-in operations: their engine and their scratch memory. */
#pragma once

#include "daemon/worker/core/queue.h"
#include "kernels/run/run.h"

struct workspace {
    struct object object;
    struct engine engine;
    struct storage *scratch[MAX_SCRATCH];
    size_t unfinished; /* commands */
};

/* A run of the worker's. It goes on without the session's lock. */
struct hosted_run {
    struct run run;
    struct command *command;
    struct workspace *workspace;
    bool parked; /* it has stopped to wait for memory, and will run again from its start */
};

extern const struct run_host workspace_host;

struct workspace *workspace_of(struct queue *queue);
/* Gives up all but a little scratch memory. */
void workspace_rest(struct session *session, struct workspace *workspace);
