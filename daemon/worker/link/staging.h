/* The slots: pinned host memory that the device copies from and to. */
#pragma once

#include "daemon/worker/core/command.h"
#include "protocol/transport/ring.h"

struct staging {
    int fd;
    struct ring_memory *memory;
    cl_mem pin;
    size_t dirty[SLOT_COUNT];          /* how many bytes of each slot have been used */
    struct chunk *holders[SLOT_COUNT]; /* NULL: the slot is free */
    size_t free_count;
    struct list chunks; /* all of them */
    bool awaited;       /* a transfer is parked until a slot is free */
};

/* A piece of a transfer on its way through host memory. */
struct chunk {
    struct list node, in_staging;
    char *memory;
    size_t slot; /* counts from 1; 0: `memory` is on the heap */
    uint64_t offset, size;
    cl_event event;
    struct command *transfer_command; /* set while the client has the slot */
    size_t charge;                    /* to the backlog */
};

cls_status staging_init(struct session *session, struct error *error);
/* Takes over `fd`, whose rings and slots a client already has, in place of its own. */
cls_status staging_adopt(struct session *session, int fd, struct error *error);
/* pin_memory, where that is of use. */
cls_status staging_pin(const struct session *session, void *memory, size_t size, cl_mem *buffer,
                       struct error *error);
/* Leaves the rings and slots as new, once no chunk is left. `was_shared`: the last client had them.
 */
cls_status staging_reset(struct session *session, bool was_shared, struct error *error);

/* Whether a slot can be spared for the worker's own use. */
bool staging_has_plenty(const struct session *session);
/* A chunk in a slot, which the client can reach. NULL if none is free: queues are then scheduled
 * when one is. */
struct chunk *chunk_create_in_slot(struct session *session, uint64_t offset, size_t size);
/* The same in a slot that is known to be free. */
struct chunk *chunk_create_at(struct session *session, size_t slot, uint64_t offset, size_t size);
struct chunk *chunk_create_on_heap(struct session *session, uint64_t offset, size_t size);
/* A chunk for the worker's own use: in a slot if plenty are free, else on the heap. */
struct chunk *chunk_create(struct session *session, uint64_t offset, size_t size);
void chunk_destroy(struct session *session, struct chunk *chunk);
/* For when no transfer is left. */
void chunks_destroy_all(struct session *session);
/* The chunk in a slot that the client holds. Naming any other slot ends the session. */
struct chunk *chunk_take_back(struct session *session, uint64_t slot);
