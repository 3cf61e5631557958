/* The one session that a worker serves. One lock guards all of it: every function that takes a
 * session, or something in it, runs with that lock held unless it says otherwise. */
#pragma once

#include "attachment.h"
#include "command.h"
#include "connection.h"
#include "daemon/report.h"
#include "loop.h"
#include "memory.h"
#include "platform.h"
#include "pool.h"
#include "print.h"
#include "queue.h"
#include "staging.h"

struct session {
    struct loop loop;
    struct connection connection;
    struct link *supervisor;
    struct report *report;
    struct platform platform;
    const struct device *device; /* of the default context and queue */
    struct staging staging;
    struct objects objects;
    struct commands commands;
    struct queues queues;
    struct print print;
    struct context *context; /* the default one */
    struct quota quota;
    struct pool pool;
    struct attachment attachment;
};

/* Tells the client and the supervisor why, and exits. */
_Noreturn void session_end(struct session *session, const struct error *error);

/* A handler never blocks. It answers its request, or leaves that to a command. */
#define REQUEST(name, ...)                                                                         \
    void handle_##name(struct session *session, const struct message *message);
#include "protocol/messages/table.def"
