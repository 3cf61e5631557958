/* clserve-job: one process that stores a job, runs it, or serves its results, so that the
 * supervisor neither carries array bytes nor waits for the disk. It may be killed at any moment.
 *
 * It parses what clients and workers send, so it is confined to its connections and to three open
 * files of its one job. */
#pragma once

#include "common/os/clock.h"
#include "daemon/spool/files.h"
#include "protocol/wire/link.h"

#define CHUNK_BYTES MIB

struct connection {
    struct link link;
    struct socket_stream socket;
};

struct helper {
    struct connection supervisor, client, worker;
    const struct msg_job_setup *setup;
    const struct msg_job_stored *stored; /* NULL while the job is recorded */
    int requests, results, printed;      /* -1 for one that the job no longer has */
    struct message answer;               /* the supervisor's latest */
    struct kept_message *welcome;        /* the worker's */
};

/* Each of these is a whole process's work. The first and last leave a failure to be sent to the
 * client. */
cls_status record_job(struct helper *helper, struct error *error);
cls_status play_job(struct helper *helper, struct error *error);
cls_status serve_results(struct helper *helper, struct error *error);

/* These block. */
cls_status connection_send(struct connection *connection, enum op op, uint64_t tag,
                           const void *body, struct error *error);
/* Sends `size` bytes of a file as the `data` of a transfer. */
cls_status connection_send_file(struct connection *connection, uint64_t tag, int fd,
                                uint64_t offset, uint64_t size, struct error *error);
/* An `error` in reply is a failure. Any other reply is in helper->answer. */
cls_status supervisor_call(struct helper *helper, enum op op, const void *body,
                           struct error *error);

/* These queue a reply to the client, unless its request had no tag. */
void client_reply(struct helper *helper, enum op op, uint64_t tag, const void *body);
void client_confirm(struct helper *helper, uint64_t tag);

/* Waits for a turn as any session of the job's owner does, and sets helper->welcome. With
 * `tell_client`, positions in the queue are passed on. */
cls_status worker_open(struct helper *helper, struct msg_hello hello, bool tell_client,
                       struct error *error);
/* A worker that has gone, or has ended its session, is a failure with the cause. */
cls_status worker_receive(struct helper *helper, struct message *message, uint64_t deadline,
                          struct error *error);
/* Sends a request and waits for its reply, which may be an `error`. */
cls_status worker_call(struct helper *helper, enum op op, const void *body, struct message *answer,
                       struct error *error);

bool op_is_reply(enum op op);
