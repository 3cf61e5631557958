/* Arrays: device buffers with a dtype and a shape. */
#pragma once

#include "memory.h"
#include "protocol/box.h"
#include "protocol/dtype.h"

struct array {
    struct object object;
    struct array_type type;
    cl_mem memory;     /* NULL for an empty array */
    bool reused;       /* its buffer came from the pool */
    bool zeroed_early; /* the pool had already enqueued its fill */
};

extern const struct object_type array_object_type;

/* An object type's `release`, for anything that starts with a struct array. */
void array_release(struct session *session, struct object *object);

/* For a command's step: reserves and allocates array->type.bytes, as zeros. Blocks. */
enum step array_allocate(struct command *command, struct array *array);
/* Enqueues the fill on its context's service queue. */
cl_int array_start_zeroing(const struct array *array);

/* The part of an array or image that a command works on. */
struct span {
    struct array *array;
    uint64_t offset, size;
    struct use *use;
    bool boxed; /* `box` stands in for `offset`, and `size` follows from it */
    struct box box;
};

/* Looks the array up and uses it. A size of 0 reaches to the array's end. */
void span_init(struct span *span, struct command *command, uint64_t id, uint64_t offset,
               uint64_t size, unsigned access);
/* The same, but for `box` unless that is NULL. With a box, the id may be an image's. */
void span_init_box(struct span *span, struct command *command, uint64_t id, uint64_t offset,
                   uint64_t size, field_box box, unsigned access);
/* For a command's `prepare`, when the array's type is known: checks the range and the context.
 * False if the command cannot run. */
bool span_check(struct span *span, struct command *command);
