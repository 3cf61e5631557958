/* The one session that a worker serves. One lock guards all of it: every function that takes a
 * session, or something in it, runs with that lock held unless it says otherwise. */
#pragma once

#include "backend.h"
#include "command.h"
#include "daemon/common/report.h"
#include "loop.h"
#include "platform.h"
#include "print.h"
#include "protocol/transport/ring.h"
#include "protocol/wire/link.h"
#include "queue.h"

/* How the core reaches the layers above it. main.c fills it in. */
struct session_hooks {
    /* Memory; see quota.h and pool.h. */
    void (*move_storage)(struct session *session, struct storage *storage,
                         const struct device *device);
    enum step (*outwait_refusal)(struct command *command, const struct device *device,
                                 uint64_t bytes, const struct error *error);
    bool (*shed_memory)(struct session *session, uint64_t now, uint64_t *next);
    /* Before each step of a command, once the session `is_guarded`; see residence.h. False: it must
     * wait until its queue is scheduled again. */
    bool (*admit)(struct command *command);
    /* Before a write to a storage that `is_unmarked`; see kept.h. */
    void (*mark_written)(struct session *session, struct storage *storage);
    /* The client's connection; see connection.h and attachment.h. */
    bool (*receive)(struct session *session);
    bool (*flush)(struct session *session);
    bool (*proceed)(struct session *session);
    bool (*is_paused)(const struct session *session);
    struct ring_stream *(*quiet_ring)(struct session *session);
    int (*arm)(struct session *session);
    void (*disarm)(struct session *session);
    void (*woken)(struct session *session, uint32_t events);
    void (*hear_supervisor)(struct session *session);
    void (*send_fatal_error)(struct session *session, const struct msg_error *error);
};

struct session {
    struct session_hooks hooks;
    const struct backend *backend;
    struct loop loop;
    struct link *supervisor, *client;
    bool is_guarded;                /* it has swap files */
    bool is_held_up;                /* work waits for device memory, or for arrays to move */
    bool is_restoring;              /* handlers are being given saved requests */
    bool replies_at_once;           /* a flush is cheap, so each reply gets one */
    uint64_t requests;              /* read so far */
    uint64_t request_identity;      /* of the latest, if it is a known repeat; see repeats.h */
    size_t backlog;                 /* held by unfinished commands and staged chunks */
    const struct ring_hints *hints; /* the client's, or NULL */
    struct report *report;
    struct platform platform;
    const struct device *device; /* of the default context and queue */
    struct context *context;     /* the default one */
    struct objects objects;
    struct commands commands;
    struct queues queues;
    struct print print;

    /* The state of the layers above, which only they can see into. */
    struct quota *quota;
    struct pool *pool;
    struct swap *swap;
    struct connection *connection;
    struct attachment *attachment;
    struct staging *staging;
    struct suspension *suspension;
};

static inline void session_send(struct session *session, enum op op, uint64_t tag,
                                const void *body) {
    link_send(session->client, op, tag, body);
}
/* Answers a request that has succeeded at once, if it asked for an answer. */
void session_confirm(struct session *session, const struct message *request);
/* Reports the failure of a request that belongs to no queue or object. */
void session_refuse(struct session *session, const struct message *request,
                    const struct error *error);
void session_tell_supervisor(struct session *session, enum op op, const void *body);
/* Tells the client and the supervisor why, and exits. */
_Noreturn void session_end(struct session *session, const struct error *error);

/* A handler never blocks. It answers its request, or leaves that to a command. */
typedef void request_handler(struct session *session, const struct message *message);
#define REQUEST(name, ...) request_handler handle_##name;
#include "protocol/wire/messages/table.def"
