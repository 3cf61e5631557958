/* Moves bytes between the client and the device. upload.c and download.c each do one direction. */
#pragma once

#include "daemon/worker/memory/array.h"
#include "shared.h"
#include "staging.h"

/* One transfer leaves the other slots to other queues. */
#define SLOTS_PER_TRANSFER 12

struct transfer {
    struct command command;
    struct span span;
    struct shared *shared;
    uint64_t shared_offset;
    size_t inline_size;
    bool pull, offered, may_pack;
    uint64_t issued;     /* bytes asked of the client (upload) or of the device (download) */
    uint64_t received;   /* bytes that the client has sent, or that the store has given */
    uint64_t asked;      /* its part of offers.asked */
    uint64_t moved;      /* bytes given to the device (upload) or to the client (download) */
    size_t client_slots; /* how many slots the client holds */
    struct list arrived, offers;
    struct chunk *copying; /* the device is working on it */
    struct chunk *filled;  /* a download's, waiting for the link */
    struct chunk *whole;   /* a small download's, if it does not block */
};

/* Uses the shared memory that the request names, if it names any. */
void transfer_use_shared(struct transfer *transfer, uint64_t id, uint64_t offset);
/* span_check, and the range in shared memory. */
bool transfer_check(struct transfer *transfer);
/* Enqueues `size` bytes, which are at `offset` within the transfer. */
cl_int transfer_enqueue(struct transfer *transfer, uint64_t offset, size_t size, void *host,
                        bool blocking, cl_event *event);
/* Starts the device on a chunk, and returns the one that it had before, complete, or NULL. With
 * `chunk` NULL it only waits. Two chunks at a time keep the bus busy. */
struct chunk *transfer_exchange(struct transfer *transfer, struct chunk *chunk);
/* The size of the next chunk to issue. */
size_t transfer_chunk_size(const struct transfer *transfer);
void transfer_release(struct command *command);

/* Whether the command is a write whose bytes have not all come. */
bool upload_lacks_bytes(const struct command *command);

/* The write that a `data` or `offer` with this tag is for. It may have failed, and even finished.
 * If there is none, this ends the session. */
struct transfer *upload_find(struct session *session, uint64_t tag);
/* Ends the session over such a message. */
_Noreturn void upload_refuse(struct session *session, uint64_t tag, const char *why);
/* Takes over a chunk that has its offset and its bytes. */
void upload_add_chunk(struct transfer *transfer, struct chunk *chunk);

/* The link's `place`. */
void *transfer_place(struct session *session, const struct message *head, size_t size);
