/* Reads JPEG pictures. */
#pragma once

#include "data.h"

cls_status jpeg_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
