/* Collects a program's source with the files that it includes. Only the source decides which files
 * are read: the daemon never asks for one. */
#pragma once

#include "common/base/error.h"
#include "macros.h"

#define MAX_INCLUDED_FILES 4096
#define MAX_SOURCE_BYTES ((size_t)64 << 20)

/* A header in memory. */
struct source_header {
    const char *name, *text;
    size_t size;
};

struct source_options {
    const char *path;     /* of the main source, or NULL */
    const char *compiler; /* its options, or NULL */
    const char *platform; /* the name of the one that builds it, or NULL */
    const char *const *dirs, *const *defines;
    size_t dir_count, define_count;
    const struct source_header *given; /* these come before any file of their name */
    size_t given_count;
};

/* How the search came to a file: an index of `dirs`, or this. */
#define FOUND_BESIDE SIZE_MAX

struct source_file {
    char *path;     /* as the #include led to it, for the log */
    char *identity; /* its real path */
    char *name;     /* what the daemon calls it; NULL for an alias of a file that does not exist */
    size_t found_in;
    bool alias; /* it stands under a name that only the compiler can choose, for another file */
    struct buffer original, text;
};

struct sources {
    struct buffer main;
    struct buffer options; /* without the -I options */
    struct source_file *files;
    size_t file_count;
    const char *path;   /* of the main source, for the log */
    size_t added_lines; /* before the main source's own first line */

    /* For the collection itself. */
    const struct source_options *given;
    struct error *error;
    char **dirs;
    size_t dir_count, bytes_left;
    struct macros macros;
    bool needs_macros; /* some directive may name its file through one */
};

/* Each directive is rewritten to name its file as the daemon will have it. Release `sources`
 * whether or not this succeeds. */
cls_status sources_collect(struct sources *sources, const char *source, size_t size,
                           const struct source_options *options, struct error *error);
void sources_release(struct sources *sources);
