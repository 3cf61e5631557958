/* Reads and writes pictures as arrays. */
#pragma once

#include "data.h"

cls_status picture_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status picture_write(FILE *out, const char *path, const struct data *data);
/* Gives a picture four channels: grey is repeated, and a missing alpha is opaque. */
cls_status picture_make_rgba(struct data *data);
