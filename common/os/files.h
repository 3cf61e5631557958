/* What each system gives the files here that work with files. */
#pragma once

#include "common/base/buffer.h"

#include <limits.h>

/* The real path of the program or library that holds this code. */
bool files_find_own_code(char path[PATH_MAX]);
/* Whether both exist and have one owner. It does not follow a link. */
bool files_share_owner(const char *path, const char *other);

/* Each of these is false with errno set if it fails. */
bool files_make_folder(const char *path);
/* Refuses to leave one in another user's folder. */
bool files_make_private_folder(const char *path);
/* Calls one of those two for each folder on the way that is missing, from the top down. */
bool files_make_folders(const char *path, bool (*make)(const char *folder));
bool files_rename(const char *from, const char *to);

/* Appends the folder for programs' caches that the system gives this user, if any. */
void files_find_caches(struct buffer *path);
/* Whether it is a folder that belongs to this user, and that no other can use. */
bool files_is_private_folder(const char *path);

struct listed_file {
    double used; /* in seconds */
    size_t size;
    char name[256];
};

/* Appends a listed_file for each entry of the folder that is no folder. */
void files_list(const char *path, struct buffer *found);
