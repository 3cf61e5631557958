/* Arrays: device buffers with a dtype and a shape. */
#pragma once

#include "memory.h"
#include "protocol/dtype.h"

struct array {
    struct object object;
    struct array_type type;
    cl_mem memory; /* NULL for an empty array */
};

extern const struct object_type array_object_type;

/* For a command's step: reserves and allocates array->type.bytes, as zeros. Blocks. */
enum step array_allocate(struct command *command, struct array *array);

/* A byte range of an array that a command works on. */
struct span {
    struct array *array;
    uint64_t offset, size;
    struct use *use;
};

/* Looks the array up and uses it. A size of 0 reaches to the array's end. */
void span_init(struct span *span, struct command *command, uint64_t id, uint64_t offset,
               uint64_t size, unsigned access);
/* For a command's `prepare`, when the array's type is known: checks the range and the context.
 * False if the command cannot run. */
bool span_check(struct span *span, struct command *command);
