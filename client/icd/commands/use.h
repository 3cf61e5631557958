/* The unfinished commands of one queue that use some of a mirrored object's memory. The context's
 * mirrors are locked for all of this. */
#pragma once

#include "memory.h"

struct use {
    struct list node;
    cl_mem root;
    struct range range;
    bool writes;
    bool by_address;        /* they are downloads into the host's memory, and not of the mirror */
    uint64_t queue;         /* its number; 0 if commands there end in any order */
    struct buffer commands; /* oldest first */
    size_t ended;           /* of those, and forgotten */
};

/* Adds a command to the context's use that is like this one, or to a new one. `gate` is a user
 * event that it cannot start before, or NULL. False if memory runs out. */
bool use_record(cl_context context, const struct use *like, cls_event *sent, cls_event *gate);
void use_destroy(struct use *use);
/* Returns whether any of its commands has ended since the last call. */
bool use_forget_ended(struct use *use);
/* The oldest command that is not forgotten, or NULL. */
cls_event *use_oldest(const struct use *use);
/* The newest that has not ended, or NULL. A cancelled one can overtake the others. */
cls_event *use_last_unfinished(const struct use *use);
/* False if none of its commands can have started. */
bool use_may_be_running(const struct use *use);

/* The least range that holds both. `a` may be empty. */
static inline struct range range_hull(struct range a, struct range b) {
    return a.end ? (struct range){LESSER(a.start, b.start), GREATER(a.end, b.end)} : b;
}
