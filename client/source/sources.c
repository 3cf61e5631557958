/* Rewrites the directives that name files, so that the daemon's compiler finds what one here would.
 */
#include "sources.h"

#include "search.h"

#include <stdlib.h>
#include <string.h>

/* One directive, and what takes its place. */
struct rewrite {
    struct sources *sources;
    const struct source_file *includer;
    const struct directive *directive;
    const char *operand;
    struct buffer *out;
};

/* Writes text as the inside of a C string. */
static void put_escaped(struct buffer *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_append(out, "\\", 1);
        buffer_append(out, *text == '\n' || *text == '\r' ? "?" : text, 1);
    }
}

/* A fault becomes an #error, since the directive may be in a branch that is not compiled. */
static void put_error(struct buffer *out, const char *subject, const char *complaint) {
    buffer_printf(out, "#error \"");
    put_escaped(out, subject);
    buffer_printf(out, " %s\"", complaint);
}

static bool is_next(const struct rewrite *rewrite) {
    return directive_is(rewrite->directive, "include_next");
}

static const char *keyword(const struct rewrite *rewrite) {
    return is_next(rewrite) ? "include" : rewrite->directive->name;
}

static cls_status put_include(const struct rewrite *rewrite, const struct include *include) {
    struct source_file *file;
    cls_status status =
        search_file(rewrite->sources, rewrite->includer, include, is_next(rewrite), &file);
    if (file)
        buffer_printf(rewrite->out, "#%s \"%s\"", keyword(rewrite), file->name);
    else
        put_error(rewrite->out, include->name,
                  include->quoted
                      ? "is not beside this file or in any -I folder on the client"
                      : "is in no -I folder on the client. Host libraries cannot run on a "
                        "device: a kernel can use only OpenCL C");
    return status;
}

/* Sends a file under the name that the source knows it by. */
static cls_status add_alias(const struct rewrite *rewrite, const struct include *include, bool next,
                            bool *possible) {
    struct source_file *file;
    cls_status status = search_file(rewrite->sources, rewrite->includer, include, next, &file);
    return status ? status : search_add_alias(rewrite->sources, include->name, file, possible);
}

static const char *next_text(const char *text) {
    return text + strlen(text) + 1;
}

/* Where the macros can give several names, the directive stays, and the compiler chooses. */
static cls_status put_computed(const struct rewrite *rewrite) {
    struct buffer names = {0};
    struct include include;
    cls_status status = CLS_OK;
    size_t count = macros_expand(&rewrite->sources->macros, rewrite->operand, &names);
    bool possible = count > 1;
    rewrite->sources->needs_macros = true;
    for (const char *name = names.data; possible && !status && name < names.data + names.size;
         name = next_text(name))
        if (scan_name(name, &include))
            status = add_alias(rewrite, &include, is_next(rewrite), &possible);
    if (count == 1 && scan_name(names.data, &include))
        status = put_include(rewrite, &include);
    else if (possible)
        buffer_printf(rewrite->out, "#%s %s", keyword(rewrite), rewrite->operand);
    else
        put_error(rewrite->out, rewrite->operand,
                  count > 1
                      ? "can name several files; give each a name of its own under an -I folder"
                      : "does not expand to a file's name on the client");
    buffer_release(&names);
    return status;
}

/* If `token` starts __has_include(NAME) or __has_include_next(NAME), returns its end. */
static const char *scan_question(struct token token, struct include *include, bool *next) {
    *next = token_is(token, "__has_include_next");
    if ((!*next && !token_is(token, "__has_include")) || !token_is(token_next(token), "("))
        return NULL;
    const char *end = scan_name(token_next(token_next(token)).text, include);
    return end && token_is(token_first(end), ")") ? token_first(end).text + 1 : NULL;
}

/* Copies a condition, with 1 or 0 for each question about a file that it names outright. */
static void answer_questions(const struct rewrite *rewrite, struct buffer *out) {
    struct include include;
    bool next;
    for (const char *at = rewrite->operand; *at;) {
        struct token token = token_first(at);
        const char *end = scan_question(token, &include, &next);
        if (end)
            buffer_printf(out, " %d",
                          search_has_file(rewrite->sources, rewrite->includer, &include, next));
        else
            buffer_append(out, at, (size_t)(token.text + token.size - at));
        at = end ? end : token.text + token.size;
    }
}

/* For the questions that come out of macros, the compiler must see the files under their names. */
static cls_status expose_files(const struct rewrite *rewrite, const char *condition,
                               bool *possible) {
    struct buffer texts = {0};
    struct include include;
    cls_status status = CLS_OK;
    bool next;
    size_t count = macros_expand(&rewrite->sources->macros, condition, &texts);
    for (const char *text = texts.data; count--; text = next_text(text)) {
        for (struct token token = token_first(text); token.size && !status;
             token = token_next(token)) {
            if (!scan_question(token, &include, &next))
                continue;
            *possible &= !next;
            status = add_alias(rewrite, &include, next, possible);
        }
    }
    buffer_release(&texts);
    return status;
}

static cls_status put_condition(const struct rewrite *rewrite) {
    struct buffer condition = {0};
    bool possible = true;
    answer_questions(rewrite, &condition);
    rewrite->sources->needs_macros |= strstr(buffer_text(&condition), "__has_include") != NULL;
    cls_status status = expose_files(rewrite, buffer_text(&condition), &possible);
    buffer_printf(rewrite->out, "#%s %s", rewrite->directive->name,
                  possible ? buffer_text(&condition) : "1\n");
    if (!possible)
        put_error(rewrite->out, rewrite->operand,
                  "asks through a macro for a file that the daemon cannot hold under that name; "
                  "spell the name out");
    rewrite->out->failed |= condition.failed;
    buffer_release(&condition);
    return status;
}

static cls_status put_directive(const struct rewrite *rewrite) {
    const struct directive *directive = rewrite->directive;
    struct include include;
    if (directive_is(directive, "if") || directive_is(directive, "elif"))
        return put_condition(rewrite);
    return scan_name(rewrite->operand, &include) ? put_include(rewrite, &include)
                                                 : put_computed(rewrite);
}

static bool may_name_file(struct sources *sources, const struct directive *directive,
                          const char *operand) {
    bool asks = strstr(operand, "__has_include");
    sources->needs_macros |= asks && directive_is(directive, "define");
    if (directive_is(directive, "if") || directive_is(directive, "elif"))
        return asks || sources->needs_macros;
    return directive_is(directive, "include") || directive_is(directive, "include_next") ||
           directive_is(directive, "import");
}

static cls_status rewrite_file(struct sources *sources, struct source_file *file,
                               struct buffer *out) {
    const char *copied = buffer_text(&file->original);
    if (file->original.failed)
        return error_no_memory(sources->error);
    if (strlen(copied) != file->original.size)
        return error_set(sources->error, CLS_E_INVALID,
                         "%s has a NUL at byte %zu; save it as ASCII or UTF-8", file->path,
                         strlen(copied));
    buffer_printf(out, "#line 1 \"");
    put_escaped(out, file->path);
    buffer_printf(out, "\"\n");
    cls_status status = CLS_OK;
    struct directive directive = {.end = copied};
    while (!status && scan_directive(directive.end, &directive)) {
        const char *operand = buffer_text(&directive.operand);
        out->failed |= directive.operand.failed;
        if (!may_name_file(sources, &directive, operand))
            continue;
        buffer_append(out, copied, (size_t)(directive.start - copied));
        status = put_directive(&(struct rewrite){sources, file, &directive, operand, out});
        for (copied = directive.start; copied < directive.end; copied++)
            buffer_append(out, "\n", *copied == '\n');
    }
    buffer_release(&directive.operand);
    buffer_printf(out, "%s\n", copied);
    return !status && out->failed ? error_no_memory(sources->error) : status;
}

/* One pass over the source and all that it leads to, with the macros that are known so far. */
static cls_status rewrite_all(struct sources *sources, struct source_file *main) {
    cls_status status = rewrite_file(sources, main, &sources->main);
    for (size_t i = 0; !status && i < sources->file_count; i++) {
        struct source_file *file = &sources->files[i];
        if (file->alias)
            continue;
        file->text.size = 0;
        status = rewrite_file(sources, file, &file->text);
    }
    return status;
}

static bool learn_macros(struct macros *macros, struct buffer *text) {
    bool learned = true;
    struct directive directive = {.end = buffer_text(text)};
    while (scan_directive(directive.end, &directive)) {
        const char *definition = buffer_text(&directive.operand);
        /* Sources define this for compilers that lack it, and then it would hide every question. */
        if (directive_is(&directive, "define") &&
            !token_is(token_first(definition), "__has_include"))
            learned &= macros_define(macros, definition);
    }
    return learned;
}

/* A macro that names one file may be defined in another, so passes go on while they find files. */
static cls_status follow(struct sources *sources, struct source_file *main) {
    size_t preamble = sources->main.size, known = 0;
    cls_status status = rewrite_all(sources, main);
    if (status || !sources->needs_macros)
        return status;
    sources->main.size = preamble;
    bool learned = learn_macros(&sources->macros, &sources->main) &&
                   macros_define_options(&sources->macros, buffer_text(&sources->options)) &&
                   learn_macros(&sources->macros, &main->original);
    do {
        for (; learned && known < sources->file_count; known++)
            learned = learn_macros(&sources->macros, &sources->files[known].original);
        sources->main.size = preamble;
        status = learned ? rewrite_all(sources, main) : error_no_memory(sources->error);
    } while (!status && known < sources->file_count);
    return status;
}

static cls_status put_define(struct sources *sources, const char *define) {
    size_t size = strcspn(define, "=");
    if (!size || strpbrk(define, "\r\n") || define[strlen(define) - 1] == '\\')
        return error_set(sources->error, CLS_E_INVALID,
                         "a definition is NAME or NAME=VALUE on one line, unlike \"%s\"", define);
    buffer_printf(&sources->main, "#define %.*s %s\n", (int)size, define,
                  define[size] ? define + size + 1 : "1");
    return CLS_OK;
}

cls_status sources_collect(struct sources *sources, const char *source, size_t size,
                           const struct source_options *options, struct error *error) {
    *sources = (struct sources){.files = calloc(MAX_INCLUDED_FILES, sizeof *sources->files),
                                .path = options->path ? options->path : "source",
                                .added_lines = options->define_count + 1,
                                .given = options,
                                .error = error,
                                .bytes_left = MAX_SOURCE_BYTES};
    cls_status status = sources->files ? search_init(sources) : error_no_memory(error);
    for (size_t i = 0; !status && i < options->define_count; i++)
        status = put_define(sources, options->defines[i]);
    struct source_file main = {.path = (char *)sources->path, .found_in = FOUND_BESIDE};
    buffer_append(&main.original, source, size);
    scan_normalise(&main.original);
    if (!status)
        status = follow(sources, &main);
    buffer_release(&main.original);
    return status;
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
    buffer_release(&sources->main);
    buffer_release(&sources->options);
}
