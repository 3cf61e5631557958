/* Fused work: an expression over strided arrays, and the stores, the reduction or the scatter that
 * end it. It runs as one kernel. */
#pragma once

#include "operation.h"
#include "protocol/array/layout.h"

#define MAX_FUSED_INPUTS 32
#define MAX_FUSED_OUTPUTS 8
#define MAX_FUSED_OPERANDS (MAX_FUSED_INPUTS + MAX_FUSED_OUTPUTS)

/* An array with the shape of the work. Offsets, strides and capacities count elements. */
struct fused_operand {
    void *memory; /* the runner's handle of the storage */
    cls_dtype dtype;
    int64_t offset, strides[CLS_MAX_DIMS];
    uint64_t capacity; /* of the storage, which bounds a take and a scatter */
    size_t node;       /* whose values an output gets */
    bool is_whole;     /* an output writes every byte of its storage */
};

/* What becomes of the first output's values. The other outputs are stored. */
enum ending { ENDING_STORE, ENDING_REDUCE, ENDING_SCATTER };

struct fused {
    const struct expression *expression;
    struct array_type shape;
    size_t input_count, count;
    struct fused_operand operands[MAX_FUSED_OPERANDS]; /* the inputs, and then the outputs */
    enum ending ending;
    /* A reduction; or for a scatter add, minimum, maximum, or astype to assign. */
    enum operation_id combine;
    unsigned reduced_axes; /* a bit for each. The result is row-major, and has the others */
    size_t offsets_node;   /* of a scatter */
};

static inline bool operation_finds_place(enum operation_id id) {
    return id == OPERATION_argmin || id == OPERATION_argmax;
}

static inline bool operation_is_total(enum operation_id id) {
    return id == OPERATION_sum || id == OPERATION_prod || id == OPERATION_mean;
}

/* Whether it can end fused work. */
static inline bool operation_is_reduction(enum operation_id id) {
    return operation_is_total(id) || operation_finds_place(id) || id == OPERATION_min ||
           id == OPERATION_max;
}

/* The combination that a scatter of this dtype names: "assign", "add", "minimum" or "maximum". */
cls_status scatter_parse(const char *name, cls_dtype dtype, enum operation_id *combine,
                         struct error *error);

/* Reads a view, and checks it against a storage of this size. */
cls_status layout_from_message(struct layout *layout, const struct msg_layout *message,
                               uint64_t storage_bytes, struct error *error);
/* The same for a view that kernels compute with, which must be aligned numbers. */
cls_status numbers_from_message(struct layout *layout, const struct msg_layout *message,
                                uint64_t storage_bytes, struct error *error);
/* `dtype` gets the text that the result points to. */
struct msg_layout layout_to_message(const struct layout *layout, struct dtype_text *dtype);

/* Checks a request, which has at most MAX_FUSED_INPUTS and MAX_FUSED_OUTPUTS. `storage_bytes` has
 * the size of each one's array. It sets all but the operands' memory. */
cls_status fused_init(struct fused *fused, struct expression *expression,
                      const struct msg_fused *request, const uint64_t *storage_bytes,
                      struct error *error);

/* For work whose first output cannot be made. Leaves only the other outputs that are written whole
 * and need none of the `spoiled` operands, and returns those. Both have a bit for each operand. */
uint64_t fused_keep_unspoiled(struct fused *fused, struct expression *expression, uint64_t spoiled);
