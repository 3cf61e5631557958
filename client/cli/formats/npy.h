/* NumPy's .npy files. */
#pragma once

#include "data.h"

cls_status npy_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status npy_write(FILE *out, const char *path, const struct data *data);
