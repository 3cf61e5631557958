/* Collects a program's source with the files that it includes. */
#include "sources.h"

#include "protocol/bounds.h"
#include "protocol/opencl_error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BLANKS " \t\n\r"

static cls_status add_dir(struct sources *sources, const char *dir, size_t size) {
    char **dirs = reallocarray(sources->dirs, sources->dir_count + 1, sizeof *dirs);
    if (dirs)
        sources->dirs = dirs;
    bool quoted = size >= 2 && dir[0] == '"' && dir[size - 1] == '"';
    if (!dirs || !(dirs[sources->dir_count] = strndup(dir + quoted, quoted ? size - 2 : size)))
        return fail_no_memory();
    sources->dir_count++;
    return CLS_OK;
}

/* The length of the word at `text`, in which double quotes keep blanks. */
static size_t word_size(const char *text) {
    size_t size = 0;
    for (bool quoted = false; text[size] && (quoted || !strchr(BLANKS, text[size])); size++)
        quoted ^= text[size] == '"';
    return size;
}

static cls_status split_options(struct sources *sources, const char *options) {
    cls_status status = CLS_OK;
    for (const char *at = options; !status && *(at += strspn(at, BLANKS)); at += word_size(at)) {
        if (strncmp(at, "-I", 2) != 0) {
            buffer_printf(&sources->options, "%s%.*s", sources->options.size ? " " : "",
                          (int)word_size(at), at);
            continue;
        }
        at += 2 + strspn(at + 2, BLANKS);
        status = *at ? add_dir(sources, at, word_size(at))
                     : fail_opencl(CLS_E_INVALID, OPENCL_INVALID_BUILD_OPTIONS,
                                   "the build options end in -I with no value");
    }
    return status;
}

/* Writes text as the inside of a C string. */
static void put_escaped(struct buffer *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_append(out, "\\", 1);
        buffer_append(out, *text == '\n' || *text == '\r' ? "?" : text, 1);
    }
}

/* Looks for `name` in the first `dir_size` bytes of `dir`, and leaves the path in `path`. */
static bool is_in(const char *dir, size_t dir_size, const char *name, char *path) {
    struct stat file;
    if (*name == '/')
        dir_size = 0;
    int size = snprintf(path, PATH_MAX, "%.*s%s%s", (int)dir_size, dir,
                        dir_size && dir[dir_size - 1] != '/' ? "/" : "", name);
    return size < PATH_MAX && !stat(path, &file) && S_ISREG(file.st_mode);
}

static bool locate(const struct sources *sources, const char *includer, const char *name,
                   bool quoted, char *path) {
    const char *slash = strrchr(includer, '/');
    if ((quoted || *name == '/') &&
        is_in(includer, slash ? (size_t)(slash - includer) + 1 : 0, name, path))
        return true;
    for (size_t i = 0; i < sources->dir_count; i++)
        if (is_in(sources->dirs[i], strlen(sources->dirs[i]), name, path))
            return true;
    return false;
}

/* The file's entry, which is added unread if it is new. NULL sets the thread's error. */
static const struct source_file *enter_file(struct sources *sources, const char *path) {
    char identity[PATH_MAX];
    if (!realpath(path, identity)) {
        (void)fail(CLS_E_SYSTEM, "cannot follow %s: %s", path, strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < sources->file_count; i++)
        if (!strcmp(sources->files[i].identity, identity))
            return &sources->files[i];
    if (sources->file_count == MAX_INCLUDED_FILES) {
        (void)fail(CLS_E_LIMIT, "a program may include at most %d files", MAX_INCLUDED_FILES);
        return NULL;
    }
    struct source_file *file = &sources->files[sources->file_count++];
    *file = (struct source_file){.path = strdup(path), .identity = strdup(identity)};
    snprintf(file->name, sizeof file->name, "clserve-%u.h", (unsigned)sources->file_count);
    if (file->path && file->identity)
        return file;
    (void)fail_no_memory();
    return NULL;
}

/* A missing file becomes an #error, since the directive may be in a branch that is not compiled. */
static cls_status put_include(struct sources *sources, const char *includer, const char *name,
                              bool quoted, struct buffer *out) {
    char path[PATH_MAX];
    if (locate(sources, includer, name, quoted, path)) {
        const struct source_file *file = enter_file(sources, path);
        if (file)
            buffer_printf(out, "#include \"%s\"", file->name);
        return file ? CLS_OK : thread_error()->code;
    }
    buffer_printf(out, "#error \"");
    put_escaped(out, name);
    buffer_printf(out, quoted ? " is not beside this file or in any -I folder on the client\""
                              : " is in no -I folder on the client. Host libraries cannot run on a "
                                "device: a kernel can use only OpenCL C\"");
    return CLS_OK;
}

/* If an #include with a literal name starts at `at`, returns its end. */
static const char *match_include(const char *at, char *name, bool *quoted) {
    at += 1 + strspn(at + 1, " \t");
    if (strncmp(at, "include", 7) != 0)
        return NULL;
    at += 7 + strspn(at + 7, " \t");
    if (*at != '"' && *at != '<')
        return NULL;
    *quoted = *at++ == '"';
    size_t size = strcspn(at, *quoted ? "\"\n" : ">\n");
    if (size >= PATH_MAX || at[size] != (*quoted ? '"' : '>'))
        return NULL;
    *(char *)mempcpy(name, at, size) = '\0';
    return at + size + 1;
}

const char *sources_skip_token(const char *at) {
    if (!strncmp(at, "/*", 2)) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : strchr(at, '\0');
    }
    if (!strncmp(at, "//", 2))
        return at + strcspn(at, "\n");
    if (*at == '\\' && at[1 + (at[1] == '\r')] == '\n')
        return strchr(at, '\n') + 1;
    if (*at != '"' && *at != '\'')
        return at + 1;
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += 1 + (*at == '\\' && at[1]);
    return at + (*at == quote);
}

static cls_status rewrite(struct sources *sources, const char *path, struct buffer *text,
                          struct buffer *out) {
    const char *at = buffer_text(text);
    if (strlen(at) != text->size)
        return text->failed
                   ? fail_no_memory()
                   : fail(CLS_E_INVALID, "%s has a NUL at byte %zu; save it as ASCII or UTF-8",
                          path, strlen(at));
    if (!strncmp(at, "\xef\xbb\xbf", 3)) /* a byte-order mark is allowed only at the very start */
        at += 3;
    buffer_printf(out, "#line 1 \"");
    put_escaped(out, path);
    buffer_printf(out, "\"\n");
    const char *copied = at;
    for (bool line_start = true; *at;) {
        char name[PATH_MAX];
        bool quoted;
        const char *end = line_start && *at == '#' ? match_include(at, name, &quoted) : NULL;
        if (end) {
            buffer_append(out, copied, (size_t)(at - copied));
            if (put_include(sources, path, name, quoted, out))
                return thread_error()->code;
            copied = end;
        }
        line_start = *at == '\n' || (line_start && (strchr(BLANKS, *at) || !strncmp(at, "/*", 2)));
        at = end ? end : sources_skip_token(at);
    }
    buffer_printf(out, "%s\n", copied);
    return out->failed ? fail_no_memory() : CLS_OK;
}

static cls_status put_define(struct buffer *out, const char *define) {
    size_t size = strcspn(define, "=");
    if (!size || strpbrk(define, "\r\n") || define[strlen(define) - 1] == '\\')
        return fail(CLS_E_INVALID, "a definition is NAME or NAME=VALUE on one line, unlike \"%s\"",
                    define);
    buffer_printf(out, "#define %.*s %s\n", (int)size, define,
                  define[size] ? define + size + 1 : "1");
    return CLS_OK;
}

static cls_status read_file(struct sources *sources, size_t index, size_t *budget) {
    struct source_file *file = &sources->files[index];
    struct buffer text = {0};
    int problem = buffer_read_file(&text, file->path, *budget);
    cls_status status =
        problem == EFBIG ? fail(CLS_E_LIMIT, "a program with its includes may have at most %zu MiB",
                                MAX_FRAME_BYTES / MIB)
        : problem        ? fail(CLS_E_SYSTEM, "cannot read %s: %s", file->path, strerror(problem))
                         : rewrite(sources, file->path, &text, &file->text);
    *budget -= LESSER(*budget, text.size);
    sources->headers[index] = (struct msg_header){file->name, {file->text.data, file->text.size}};
    buffer_release(&text);
    return status;
}

cls_status sources_collect(struct sources *sources, struct bytes source,
                           const cls_build_options *options) {
    *sources = (struct sources){.files = calloc(MAX_INCLUDED_FILES, sizeof *sources->files),
                                .headers = calloc(MAX_INCLUDED_FILES, sizeof *sources->headers)};
    cls_status status = sources->files && sources->headers ? CLS_OK : fail_no_memory();
    for (size_t i = 0; !status && i < options->include_dir_count; i++)
        status = add_dir(sources, options->include_dirs[i], strlen(options->include_dirs[i]));
    if (!status && options->options)
        status = split_options(sources, options->options);
    for (size_t i = 0; !status && i < options->define_count; i++)
        status = put_define(&sources->main, options->defines[i]);
    struct buffer text = {0};
    buffer_append(&text, source.data, source.size);
    if (!status)
        status = rewrite(sources, options->file ? options->file : "source", &text, &sources->main);
    buffer_release(&text);
    size_t budget = MAX_FRAME_BYTES;
    for (size_t i = 0; !status && i < sources->file_count; i++)
        status = read_file(sources, i, &budget);
    return !status && sources->options.failed ? fail_no_memory() : status;
}

void sources_release(struct sources *sources) {
    for (size_t i = 0; i < sources->file_count; i++) {
        free(sources->files[i].path);
        free(sources->files[i].identity);
        buffer_release(&sources->files[i].text);
    }
    for (size_t i = 0; i < sources->dir_count; i++)
        free(sources->dirs[i]);
    free(sources->dirs);
    free(sources->files);
    free(sources->headers);
    buffer_release(&sources->main);
    buffer_release(&sources->options);
}
