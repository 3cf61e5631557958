/* Arrays in the command's own memory: reading them from text and files, and writing them out. */
#pragma once

#include "client/cli/support/cli.h"
#include "protocol/array/dtype.h"

#include <limits.h>

#define FILE_FORMATS ".npy, .npz, .csv, .tsv, .txt, .dat, .png, .jpg"
#define MAX_LITERAL_BYTES 512

/* Zeroed, it holds nothing. */
struct data {
    struct array_type type;
    char *bytes;
    bool column_major;
    bool is_picture; /* it came from a picture, so a third dimension is its channels */
    char *fields;    /* a record's `descr` from a .npy file, or NULL */
};

/* Zeros, row-major. */
cls_status data_init(struct data *data, cls_dtype dtype, size_t ndim, const uint64_t *shape);
void data_release(struct data *data);
cls_view data_view(const struct data *data);
/* Converts each element, and refuses one that would wrap, overflow or lose its fraction. */
cls_status data_cast(struct data *data, cls_dtype dtype);
/* "[1, 2]" for the element at this place in memory. */
struct type_text data_position(const struct data *data, uint64_t element);

/* "3x4". Returns the number of sizes, or 0 if the text is anything else. */
size_t shape_parse(const char *text, uint64_t shape[CLS_MAX_DIMS]);

/* What to do with rows of different lengths. */
#define RAGGED_ADVICE "pad the rows, or pass their values in one array and their offsets in another"
