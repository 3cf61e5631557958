/* Checks a launch against its kernel's signature and its device's limits. The library runs these
 * checks so that a mistake is refused on the spot; the worker runs them because it trusts nobody.
 */
#pragma once

#include "image.h"
#include "message.h"
#include "protocol/array/dtype.h"

enum param_kind {
    PARAM_VALUE,
    PARAM_GLOBAL,
    PARAM_CONSTANT,
    PARAM_LOCAL,
    PARAM_IMAGE,
    PARAM_SAMPLER,
    PARAM_UNKNOWN /* of a raw kernel whose driver tells nothing, as it may for a binary */
};

struct param {
    const char *name, *type; /* as declared */
    enum param_kind kind;
    cls_dtype dtype; /* of the value or the pointed-to element; CLS_RAW takes anything */
    unsigned width;  /* of a vector, else 1 */
    bool read_only;
};

struct signature {
    const char *name;
    struct param *params;
    size_t count;
    field_list_launch_limits limits;
};

/* The result points into `message`. */
cls_status signature_init(struct signature *signature, const struct msg_signature *message,
                          struct error *error);
void signature_release(struct signature *signature);
/* "scale(global float* a, float k)" */
void signature_describe(const struct signature *signature, struct buffer *out);

const char *param_kind_name(enum param_kind kind);
/* The size of one value or pointed-to element. A 3-vector is as large as a 4-vector. */
size_t param_size(const struct param *param);

/* An argument as clSetKernelArg takes it, unless it is an object. */
struct bound_arg {
    const void *value;
    size_t size;
    char converted[32];
};

struct launch_check {
    const struct signature *signature;
    const struct msg_launch_limits *limits;
    struct uints local; /* the launch's local size, else the one that the kernel requires */
    uint64_t local_bytes;
};

/* Starts a check with the argument count and the global and local sizes. */
cls_status launch_check_begin(struct launch_check *check, const struct signature *signature,
                              uint64_t device, const struct msg_launch *launch,
                              struct error *error);
/* Checks one argument. `array` is the type of arg->array, or NULL. */
cls_status launch_check_arg(struct launch_check *check, size_t index, const struct msg_arg *arg,
                            const struct array_type *array, struct bound_arg *bound,
                            struct error *error);
/* In its place, for an image of this type, or with `image` NULL for a sampler. */
cls_status launch_check_image(const struct launch_check *check, size_t index,
                              const struct image_type *image, struct error *error);
