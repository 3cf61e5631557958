/* Questions about files, by their paths. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool path_exists(const char *path);
bool path_is_plain_file(const char *path);
/* 0 if there is no such file. */
size_t path_size(const char *path);
/* Whether both exist, and lead to one file or folder. */
bool path_is_same_as(const char *path, const char *other);
/* Adds the bytes in one piece, even while other processes do the same. Creates the file. */
bool path_append(const char *path, const void *bytes, size_t size);
