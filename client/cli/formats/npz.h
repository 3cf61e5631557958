/* NumPy's .npz archives. */
#pragma once

#include "data.h"

/* The NAME of FILE.npz:NAME, or NULL. */
const char *npz_member(const char *path);
/* The path without :NAME. */
void npz_archive_path(const char *path, char file[PATH_MAX]);
cls_status npz_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
/* Adds or replaces one array, and keeps the archive's others. */
cls_status npz_write(const char *path, const struct data *data);
