/* Arrays: storage, seen from an offset as row-major elements with a dtype and a shape. */
#pragma once

#include "allocation.h"
#include "protocol/array/dtype.h"
#include "protocol/wire/box.h"
#include "quota.h"

struct array {
    struct object object;
    struct array_type type;
    uint64_t offset; /* in object.storage */
    /* These three are a view's. */
    struct array *parent; /* held */
    cl_mem alias;         /* the driver's object; NULL while the storage is away */
    struct list in_storage;
};

extern const struct object_type array_object_type;

/* What the driver knows the array by: NULL for an empty one. Only for one that has been created. */
static inline const cl_mem *array_handle(const struct array *array) {
    return array->object.is_view ? &array->alias : &array->object.storage->memory;
}

/* Gives a new array, or image, a storage of its own, with no memory yet. */
void array_own_storage(struct session *session, struct array *array);
/* Makes it a view of another's storage instead. */
void array_share_storage(struct array *view, struct array *parent, uint64_t offset);
/* Makes a view's object in the driver. */
cls_status array_open_alias(struct array *view, struct error *error);
/* Once that has succeeded, has the view follow its storage off the device and back. */
void array_join_storage(struct array *view);

/* For the object type of anything that starts with a struct array. */
void array_release(struct session *session, struct object *object);

/* The part of an array or image that a command works on. */
struct span {
    struct array *array;
    uint64_t offset, size;
    struct use *use;
    bool boxed; /* `box` stands in for `offset`, and `size` follows from it */
    struct box box;
};

/* Looks the array up and uses it. A size of 0 reaches to the array's end. With a `box`, which
 * stands in for the offset and size, the id may be an image's. */
void span_init_box(struct span *span, struct command *command, uint64_t id, uint64_t offset,
                   uint64_t size, field_box box, unsigned access);
/* For a command's `prepare`, when the array's type is known: checks the range and the context.
 * False if the command cannot run. */
bool span_check(struct span *span, struct command *command);
