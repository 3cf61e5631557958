/* NumPy's .npy files. */
#pragma once

#include "data.h"

#define NPY_UNKNOWN_SIZE UINT64_MAX

struct npy_input {
    size_t (*read)(void *source, void *bytes, size_t size); /* as fread does */
    void *source;
    uint64_t left; /* its size, or NPY_UNKNOWN_SIZE */
};

cls_status npy_read_from(struct npy_input in, struct data *data);
cls_status npy_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status npy_write(FILE *out, const char *path, const struct data *data);
