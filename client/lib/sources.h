/* Collects a program's source with the files that it includes. Only the source decides which files
 * are read: the daemon never asks for one. */
#pragma once

#include "base.h"
#include "macros.h"

#define MAX_INCLUDED_FILES 4096

struct source_file {
    char *path;     /* as the #include led to it, for the log */
    char *identity; /* its real path */
    char *name;     /* what the daemon calls it */
    bool loaded;    /* `original` is filled */
    bool alias;     /* it stands under a name that only the compiler can choose, for another file */
    struct buffer original, text;
};

struct sources {
    struct buffer main;
    struct buffer options; /* without the -I options */
    char **dirs;
    size_t dir_count;
    struct source_file *files;
    size_t file_count;
    struct msg_header *headers; /* one for each file */
    const char *path;           /* of the main source, for the log */
    size_t added_lines;         /* before the main source's own first line */
    field_list_header given;
    struct macros macros;
    bool computed; /* some #include names its file through a macro */
};

/* Each #include is rewritten to name its file as the daemon will have it. Release `sources` whether
 * or not this succeeds. */
cls_status sources_collect(struct sources *sources, struct bytes source,
                           const cls_build_options *options);
/* The same, with headers in memory that come before any file of their name. */
cls_status sources_collect_with(struct sources *sources, struct bytes source,
                                const cls_build_options *options, field_list_header given);
void sources_release(struct sources *sources);
