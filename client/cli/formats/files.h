/* Reads and writes an array in the format that its file name gives. */
#pragma once

#include "data.h"

/* Text takes `dtype`, or with 0 the one that its numbers need; other formats have their
 * own. Release `data` whether or not this succeeds. */
cls_status file_read(const char *path, cls_dtype dtype, struct data *data);
/* Opens an input as a file that can seek. Only one of a command's may be the standard input. */
cls_status file_open(const char *path, FILE **in);
/* Whether the text names a stream or a file of a known format, and so is no literal. */
bool file_is_named(const char *text);
/* Whether it is "-", the standard input or output. */
bool file_is_standard(const char *path);
bool file_is_archive(const char *path);
/* Whether writing to one would replace what was written to the other. */
bool file_is_same_place(const char *path, const char *other);
/* Checks that the format can be written. */
cls_status file_check_format(const char *path);
/* Checks, before any work is done, the format and that the folder can be written. */
cls_status file_check_writable(const char *path);
/* Row-major data. The file appears whole or not at all. */
cls_status file_write(const char *path, const struct data *data);
/* Whether file_write would replace anything but the same array. */
bool file_holds_other(const char *path, const struct data *data);
/* The last two steps for a file of any name, whose contents `write` produces. */
cls_status file_check_replaceable(const char *path);
cls_status file_replace(const char *path,
                        cls_status (*write)(FILE *out, const char *path, const void *argument),
                        const void *argument);
