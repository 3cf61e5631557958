/* Files, by their paths. Paths are UTF-8 on Windows, where fopen and realpath take that too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* The last part of the path: all that follows its folder or drive. */
const char *path_name(const char *path);
/* Whether it leads to the same place from whatever folder it is looked up in. */
bool path_is_absolute(const char *path);
/* Gives a path of the file's folder. It ends in a dot. */
void path_folder(const char *path, char *folder, size_t size);

bool path_exists(const char *path);
bool path_is_plain_file(const char *path);
bool path_is_pipe(const char *path);
/* 0 if there is no such file. */
size_t path_size(const char *path);
/* Whether both exist, and lead to one file or folder. */
bool path_is_same_as(const char *path, const char *other);
/* Whether two names in one folder are one to the system. */
bool path_names_match(const char *name, const char *other);

/* From here on, false or NULL comes with errno set. */

/* Adds the bytes in one piece, even while other processes do the same. Creates the file. */
bool path_append(const char *path, const void *bytes, size_t size);
/* Like mkdir -p. */
bool path_make_folders(const char *path);
void path_remove(const char *path);

/* Whether this user may create the file, or put another in its place. */
bool path_is_replaceable(const char *path);
/* Creates a file to write, under a new name that takes the place of the path's final XXXXXX. */
FILE *path_create_unique(char *path);
/* Closes such a file, whatever happens. Once it is on the disk it becomes `target` in one step,
 * with the permissions of the file that it replaces, or else those of any new file. */
bool path_replace(const char *target, FILE *file, const char *path);

/* An empty file to write and read, of which nothing is left once it is closed. */
FILE *path_open_scratch(void);
/* Gives a path by which this process's descendants can append to such a file. */
bool path_of_scratch(FILE *file, char *path, size_t size);
