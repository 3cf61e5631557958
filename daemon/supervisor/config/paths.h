/* Where the daemon's files are, and making them. */
#pragma once

#include "common/base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct config;

struct path {
    char text[PATH_MAX];
};

/* A path that is too long comes out empty, which every system call refuses. */
struct path path_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether the defaults are the system's places, as for root, or the user's own. */
bool paths_are_system(void);
void paths_use_system(void);
/* The user's own places, even for root, with a state folder of this name: a home may be shared
 * between hosts. */
void paths_use_host(const char *name);
struct path paths_home(void);
struct path paths_config_file(void);
struct path paths_state_dir(const struct config *config);
struct path paths_cache_dir(const struct config *config);
/* A helper program, found from this executable's own place, so that the tree works anywhere. */
struct path paths_program(const char *name);

/* Like mkdir -p. */
cls_status paths_make_dir(const char *path, mode_t mode, struct error *error);
/* Makes a private file, and its folder. It appears whole or not at all, and replaces nothing.
 * Returns 0 or an errno value. */
int paths_create_file(const char *path, const void *bytes, size_t size);
/* The same, in place of any file of that name. */
int paths_replace_file(const char *path, const void *bytes, size_t size);
