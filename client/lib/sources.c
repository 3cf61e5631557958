/* Collects a program's source with the files that it includes. */
#include "sources.h"

#include "protocol/bounds.h"
#include "protocol/opencl_error.h"
#include "scan.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

/* The entry with this identity, which is added unread if it is new. `name` is NULL for one of our
 * own making. NULL sets the thread's error. */
static struct source_file *enter(struct sources *sources, const char *identity, const char *path,
                                 const char *name) {
    for (size_t i = 0; i < sources->file_count; i++)
        if (!strcmp(sources->files[i].identity, identity))
            return &sources->files[i];
    if (sources->file_count == MAX_INCLUDED_FILES) {
        (void)fail(CLS_E_LIMIT, "a program may include at most %d files", MAX_INCLUDED_FILES);
        return NULL;
    }
    char own[32];
    struct source_file *file = &sources->files[sources->file_count++];
    snprintf(own, sizeof own, "clserve-%u.h", (unsigned)sources->file_count);
    *file = (struct source_file){
        .path = strdup(path), .identity = strdup(identity), .name = strdup(name ? name : own)};
    if (file->path && file->identity && file->name)
        return file;
    (void)fail_no_memory();
    return NULL;
}

/* A header in memory is found by its name, or beside another. */
static const struct msg_header *find_given(const struct sources *sources, const char *includer,
                                           const char *name) {
    const char *slash = strrchr(includer, '/');
    size_t folder = slash ? (size_t)(slash - includer) + 1 : 0;
    const struct msg_header *found = NULL;
    for (size_t i = 0; i < sources->given.count; i++) {
        const struct msg_header *header = &sources->given.items[i];
        if (!strncmp(header->name, includer, folder) && !strcmp(header->name + folder, name))
            return header;
        if (!found && !strcmp(header->name, name))
            found = header;
    }
    return found;
}

/* Leaves `file` NULL if there is none of that name. */
static cls_status resolve(struct sources *sources, const char *includer,
                          const struct include *include, struct source_file **file) {
    char path[PATH_MAX], identity[PATH_MAX];
    const struct msg_header *given = find_given(sources, includer, include->name);
    *file = NULL;
    if (given)
        snprintf(identity, sizeof identity, "given %zu", (size_t)(given - sources->given.items));
    else if (!locate(sources, includer, include->name, include->quoted, path))
        return CLS_OK;
    else if (!realpath(path, identity))
        return fail(CLS_E_SYSTEM, "cannot follow %s: %s", path, strerror(errno));
    if (!(*file = enter(sources, identity, given ? given->name : path, NULL)))
        return thread_error()->code;
    if (given && !(*file)->loaded)
        buffer_append(&(*file)->original, given->text.data, given->text.size);
    (*file)->loaded |= given != NULL;
    return CLS_OK;
}

/* A fault becomes an #error, since the directive may be in a branch that is not compiled. */
static void put_error(struct buffer *out, const char *subject, const char *complaint) {
    buffer_printf(out, "#error \"");
    put_escaped(out, subject);
    buffer_printf(out, " %s\"", complaint);
}

static cls_status put_include(struct sources *sources, const char *includer,
                              const struct include *include, struct buffer *out) {
    struct source_file *file;
    cls_status status = resolve(sources, includer, include, &file);
    if (file)
        buffer_printf(out, "#include \"%s\"", file->name);
    else
        put_error(out, include->name,
                  include->quoted
                      ? "is not beside this file or in any -I folder on the client"
                      : "is in no -I folder on the client. Host libraries cannot run on a "
                        "device: a kernel can use only OpenCL C");
    return status;
}

/* Sends the file under the name that the source knows it by. `possible` becomes false if the daemon
 * cannot hold it under that name. */
static cls_status add_alias(struct sources *sources, const char *includer,
                            const struct include *include, bool *possible) {
    struct source_file *file, *alias;
    char identity[PATH_MAX + 8], text[64];
    *possible &= *include->name != '/' && !strstr(include->name, "../");
    cls_status status = *possible ? resolve(sources, includer, include, &file) : CLS_OK;
    if (status || !*possible || !file)
        return status;
    snprintf(identity, sizeof identity, "alias %s", include->name);
    snprintf(text, sizeof text, "#include \"%s\"\n", file->name);
    if (!(alias = enter(sources, identity, include->name, include->name)))
        return thread_error()->code;
    if (!alias->alias)
        buffer_printf(&alias->text, "%s", text);
    alias->alias = alias->loaded = true;
    *possible = !strcmp(buffer_text(&alias->text), text);
    return CLS_OK;
}

/* Where the macros can give several names, the directive stays, and the compiler chooses. */
static cls_status put_computed(struct sources *sources, const char *includer, const char *operand,
                               struct buffer *out) {
    struct buffer names = {0};
    struct include include;
    cls_status status = CLS_OK;
    size_t count = macros_expand(&sources->macros, operand, &names);
    bool possible = count > 1;
    sources->computed = true;
    if (count == 1 && scan_name(names.data, &include)) {
        status = put_include(sources, includer, &include, out);
        buffer_release(&names);
        return status;
    }
    for (size_t at = 0; possible && !status && at < names.size; at += strlen(names.data + at) + 1)
        if (scan_name(names.data + at, &include))
            status = add_alias(sources, includer, &include, &possible);
    if (possible)
        buffer_printf(out, "#include %s", operand);
    else
        put_error(out, operand,
                  count > 1
                      ? "can name several files; give each a name of its own under an -I folder"
                      : "does not expand to a file's name on the client");
    buffer_release(&names);
    return status;
}

static cls_status learn_macros(struct sources *sources, struct buffer *text) {
    bool fine = true;
    for (const char *at = scan_next_directive(scan_start(text), true); at && fine;
         at = scan_next_directive(at, false)) {
        struct buffer definition = {0};
        const char *operand = scan_directive(at, "define");
        if (operand) {
            scan_operand(operand, &definition);
            fine = macros_define(&sources->macros, buffer_text(&definition));
        }
        buffer_release(&definition);
    }
    return fine ? CLS_OK : fail_no_memory();
}

/* Turns each -D option into a #define. */
static void put_option_defines(const char *options, struct buffer *out) {
    for (const char *at = options; *(at += strspn(at, BLANKS)); at += word_size(at)) {
        if (strncmp(at, "-D", 2) != 0)
            continue;
        at += 2 + strspn(at + 2, BLANKS);
        size_t quoted = *at == '"', size = word_size(at);
        bool named = false;
        buffer_printf(out, "#define ");
        for (size_t i = quoted; i + quoted < size; i++) {
            i += at[i] == '\\' && at[i + 1] == '"';
            buffer_append(out, at[i] == '=' && !named ? " " : at + i, 1);
            named |= at[i] == '=';
        }
        buffer_printf(out, named ? "\n" : " 1\n");
    }
}

static cls_status rewrite(struct sources *sources, const char *path, struct buffer *text,
                          struct buffer *out) {
    size_t size = strlen(buffer_text(text));
    if (size != text->size || text->failed)
        return text->failed
                   ? fail_no_memory()
                   : fail(CLS_E_INVALID, "%s has a NUL at byte %zu; save it as ASCII or UTF-8",
                          path, size);
    buffer_printf(out, "#line 1 \"");
    put_escaped(out, path);
    buffer_printf(out, "\"\n");
    const char *copied = scan_start(text);
    for (const char *at = scan_next_directive(copied, true); at;
         at = scan_next_directive(at, false)) {
        const char *operand = scan_directive(at, "include");
        if (!operand)
            continue;
        struct buffer plain = {0};
        struct include include;
        buffer_append(out, copied, (size_t)(at - copied));
        const char *end = scan_name(operand, &include);
        copied = end ? end : scan_operand(operand, &plain);
        cls_status status = end ? put_include(sources, path, &include, out)
                                : put_computed(sources, path, buffer_text(&plain), out);
        buffer_release(&plain);
        if (status)
            return status;
        for (; at < copied; at++)
            if (*at == '\n')
                buffer_append(out, "\n", 1);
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

static cls_status load(struct source_file *file, size_t *budget) {
    int problem = file->loaded ? 0 : buffer_read_file(&file->original, file->path, *budget);
    *budget -= file->loaded ? 0 : LESSER(*budget, file->original.size);
    file->loaded = true;
    if (problem == EFBIG)
        return fail(CLS_E_LIMIT, "a program with its includes may have at most %zu MiB",
                    MAX_FRAME_BYTES / MIB);
    return problem ? fail(CLS_E_SYSTEM, "cannot read %s: %s", file->path, strerror(problem))
                   : CLS_OK;
}

/* One pass over the source and all that it leads to, with the macros that are known so far. */
static cls_status rewrite_all(struct sources *sources, struct buffer *source, size_t *budget) {
    cls_status status = rewrite(sources, sources->path, source, &sources->main);
    for (size_t i = 0; !status && i < sources->file_count; i++) {
        struct source_file *file = &sources->files[i];
        if (!file->alias) {
            file->text.size = 0;
            if (load(file, budget) || rewrite(sources, file->path, &file->original, &file->text))
                status = thread_error()->code;
        }
        sources->headers[i] = (struct msg_header){file->name, {file->text.data, file->text.size}};
    }
    return status;
}

/* A macro that names one file may be defined in another, so passes go on while they find files. */
static cls_status follow(struct sources *sources, struct buffer *source) {
    size_t budget = MAX_FRAME_BYTES, preamble = sources->main.size, learned = 0;
    cls_status status = rewrite_all(sources, source, &budget);
    if (status || !sources->computed)
        return status;
    struct buffer defines = {0};
    buffer_append(&defines, sources->main.data, preamble);
    put_option_defines(buffer_text(&sources->options), &defines);
    if (!(status = learn_macros(sources, &defines)))
        status = learn_macros(sources, source);
    buffer_release(&defines);
    do {
        for (; !status && learned < sources->file_count; learned++)
            status = learn_macros(sources, &sources->files[learned].original);
        sources->main.size = preamble;
        if (!status)
            status = rewrite_all(sources, source, &budget);
    } while (!status && learned < sources->file_count);
    return status;
}

cls_status sources_collect_with(struct sources *sources, struct bytes source,
                                const cls_build_options *options, field_list_header given) {
    *sources = (struct sources){.files = calloc(MAX_INCLUDED_FILES, sizeof *sources->files),
                                .headers = calloc(MAX_INCLUDED_FILES, sizeof *sources->headers),
                                .path = options->file ? options->file : "source",
                                .added_lines = options->define_count + 1,
                                .given = given};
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
        status = follow(sources, &text);
    buffer_release(&text);
    return !status && sources->options.failed ? fail_no_memory() : status;
}

cls_status sources_collect(struct sources *sources, struct bytes source,
                           const cls_build_options *options) {
    return sources_collect_with(sources, source, options, (field_list_header){0});
}

void sources_release(struct sources *sources) {
    for (size_t i = 0; i < sources->file_count; i++) {
        free(sources->files[i].path);
        free(sources->files[i].identity);
        free(sources->files[i].name);
        buffer_release(&sources->files[i].original);
        buffer_release(&sources->files[i].text);
    }
    for (size_t i = 0; i < sources->dir_count; i++)
        free(sources->dirs[i]);
    macros_release(&sources->macros);
    free(sources->dirs);
    free(sources->files);
    free(sources->headers);
    buffer_release(&sources->main);
    buffer_release(&sources->options);
}
