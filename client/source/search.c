/* Finds and reads included files. */
#include "search.h"

#include "common/base/opencl_error.h"
#include "common/os/path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Compilers drop a folder's second mention, which matters to #include_next. */
static bool is_listed(const struct sources *sources, const char *dir) {
    for (size_t i = 0; i < sources->dir_count; i++)
        if (path_is_same_as(*dir ? dir : ".", *sources->dirs[i] ? sources->dirs[i] : "."))
            return true;
    return false;
}

static cls_status add_dir(struct sources *sources, const char *word, size_t size) {
    char **dirs = reallocarray(sources->dirs, sources->dir_count + 1, sizeof *dirs);
    if (dirs)
        sources->dirs = dirs;
    bool quoted = size >= 2 && word[0] == '"' && word[size - 1] == '"';
    char *dir = dirs ? strndup(word + quoted, quoted ? size - 2 : size) : NULL;
    if (!dir)
        return error_no_memory(sources->error);
    if (is_listed(sources, dir))
        free(dir);
    else
        dirs[sources->dir_count++] = dir;
    return CLS_OK;
}

static cls_status split_options(struct sources *sources, const char *options) {
    for (const char *at = options; *(at += strspn(at, BLANKS)); at += option_word_size(at)) {
        if (strncmp(at, "-I", 2) != 0) {
            buffer_printf(&sources->options, "%s%.*s", sources->options.size ? " " : "",
                          (int)option_word_size(at), at);
            continue;
        }
        at += 2 + strspn(at + 2, BLANKS);
        if (!*at)
            return error_set_opencl(sources->error, CLS_E_INVALID, OPENCL_INVALID_BUILD_OPTIONS,
                                    "the build options end in -I with no value");
        if (add_dir(sources, at, option_word_size(at)))
            return CLS_E_MEMORY;
    }
    return sources->options.failed ? error_no_memory(sources->error) : CLS_OK;
}

cls_status search_init(struct sources *sources) {
    const struct source_options *given = sources->given;
    /* PoCL and NVIDIA's driver look in the current folder before the -I folders. These do not. */
    const char *platform = given->platform ? given->platform : "";
    bool current_is_last = !strcmp(platform, "rusticl") || !strcmp(platform, "Intel(R) OpenCL");
    cls_status status = current_is_last ? CLS_OK : add_dir(sources, "", 0);
    for (size_t i = 0; !status && i < given->dir_count; i++)
        status = add_dir(sources, given->dirs[i], strlen(given->dirs[i]));
    if (!status && given->compiler)
        status = split_options(sources, given->compiler);
    if (!status && current_is_last)
        status = add_dir(sources, "", 0);
    return status;
}

/* Looks for `name` in the first `dir_size` bytes of `dir`, and leaves the path in `path`. */
static bool is_in(const char *dir, size_t dir_size, const char *name, char *path) {
    if (path_is_absolute(name))
        dir_size = 0;
    snprintf(path, PATH_MAX, "%.*s", (int)dir_size, dir);
    const char *separator = *path_name(path) ? "/" : "";
    int size = snprintf(path, PATH_MAX, "%.*s%s%s", (int)dir_size, dir, separator, name);
    return size < PATH_MAX && path_is_plain_file(path);
}

static size_t folder_size(const char *path) {
    return (size_t)(path_name(path) - path);
}

/* A header in memory is found by its name, or beside another. */
static const struct source_header *find_given(const struct source_options *options,
                                              const char *includer, const char *name) {
    size_t folder = folder_size(includer);
    const struct source_header *found = NULL;
    for (size_t i = 0; i < options->given_count; i++) {
        const struct source_header *header = &options->given[i];
        if (!strncmp(header->name, includer, folder) && !strcmp(header->name + folder, name))
            return header;
        if (!found && !strcmp(header->name, name))
            found = header;
    }
    return found;
}

struct location {
    const struct source_header *given;
    char path[PATH_MAX];
    size_t found_in;
};

/* In a file that no folder's search found, #include_next is plain #include. */
static bool locate(const struct sources *sources, const struct source_file *includer,
                   const struct include *include, bool next, struct location *location) {
    bool goes_on = next && includer->found_in != FOUND_BESIDE;
    location->found_in = FOUND_BESIDE;
    location->given = next ? NULL : find_given(sources->given, includer->path, include->name);
    if (location->given)
        return true;
    bool looks_beside = path_is_absolute(include->name) || (include->quoted && !goes_on);
    if (looks_beside &&
        is_in(includer->path, folder_size(includer->path), include->name, location->path))
        return true;
    for (size_t i = goes_on ? includer->found_in + 1 : 0; i < sources->dir_count; i++) {
        location->found_in = i;
        if (is_in(sources->dirs[i], strlen(sources->dirs[i]), include->name, location->path))
            return true;
    }
    return false;
}

bool search_has_file(const struct sources *sources, const struct source_file *includer,
                     const struct include *include, bool next) {
    struct location location;
    return locate(sources, includer, include, next, &location);
}

/* A file is sent once, so that `#pragma once` holds, unless what it includes depends on how it was
 * found. */
static struct source_file *find_entry(struct sources *sources, const char *identity,
                                      size_t found_in) {
    for (size_t i = 0; i < sources->file_count; i++) {
        struct source_file *file = &sources->files[i];
        if (!strcmp(file->identity, identity) &&
            (file->found_in == found_in || !strstr(buffer_text(&file->original), "include_next")))
            return file;
    }
    return NULL;
}

/* NULL sets the error. */
static struct source_file *add_entry(struct sources *sources, const char *identity,
                                     const char *path, const char *name) {
    if (sources->file_count == MAX_INCLUDED_FILES) {
        error_format(sources->error, CLS_E_LIMIT, 0, "a program may include at most %d files",
                     MAX_INCLUDED_FILES);
        return NULL;
    }
    struct source_file *file = &sources->files[sources->file_count++];
    *file = (struct source_file){
        .path = strdup(path), .identity = strdup(identity), .name = name ? strdup(name) : NULL};
    if (file->path && file->identity && (file->name || !name))
        return file;
    (void)error_no_memory(sources->error);
    return NULL;
}

static cls_status load(struct sources *sources, struct source_file *file,
                       const struct source_header *given) {
    int problem = given ? 0 : buffer_read_file(&file->original, file->path, sources->bytes_left);
    if (given)
        buffer_append(&file->original, given->text, given->size);
    if (problem == EFBIG || file->original.size > sources->bytes_left)
        return error_set(sources->error, CLS_E_LIMIT,
                         "a program with its includes may have at most %zu MiB",
                         MAX_SOURCE_BYTES >> 20);
    if (problem)
        return error_set(sources->error, CLS_E_SYSTEM, "cannot read %s: %s", file->path,
                         strerror(problem));
    sources->bytes_left -= file->original.size;
    scan_normalise(&file->original);
    return CLS_OK;
}

cls_status search_file(struct sources *sources, const struct source_file *includer,
                       const struct include *include, bool next, struct source_file **found) {
    struct location location;
    char identity[PATH_MAX], name[32];
    *found = NULL;
    if (!locate(sources, includer, include, next, &location))
        return CLS_OK;
    const struct source_header *given = location.given;
    if (given)
        snprintf(identity, sizeof identity, "given %zu", (size_t)(given - sources->given->given));
    else if (!realpath(location.path, identity))
        return error_set(sources->error, CLS_E_SYSTEM, "cannot follow %s: %s", location.path,
                         strerror(errno));
    if ((*found = find_entry(sources, identity, location.found_in)))
        return CLS_OK;
    snprintf(name, sizeof name, "clserve-%u.h", (unsigned)sources->file_count + 1);
    if (!(*found = add_entry(sources, identity, given ? given->name : location.path, name)))
        return sources->error->code;
    (*found)->found_in = location.found_in;
    return load(sources, *found, given);
}

cls_status search_add_alias(struct sources *sources, const char *name,
                            const struct source_file *file, bool *possible) {
    char identity[PATH_MAX + 8], text[64] = "";
    if (path_is_absolute(name) || strstr(name, "../") || strstr(name, "..\\")) {
        *possible = false;
        return CLS_OK;
    }
    snprintf(identity, sizeof identity, "alias %s", name);
    if (file)
        snprintf(text, sizeof text, "#include \"%s\"\n", file->name);
    struct source_file *alias = find_entry(sources, identity, 0);
    if (!alias) {
        if (!(alias = add_entry(sources, identity, name, file ? name : NULL)))
            return sources->error->code;
        alias->alias = true;
        buffer_printf(&alias->text, "%s", text);
    }
    *possible &= !strcmp(buffer_text(&alias->text), text);
    return CLS_OK;
}
