/* Follows a program's includes, conditionals and macros. */
#include "preprocess.h"

#include "condition.h"

#include <stdio.h>
#include <string.h>

#define MAX_INCLUDE_DEPTH 200
#define MAX_NESTING 256
#define MAX_INCLUSIONS 65536

struct branch {
    bool active;   /* its text counts */
    bool settled;  /* no later branch of its conditional can be the one */
    bool doubtful; /* it is kept, but may not be the one */
};

struct pass {
    const struct program_source *source;
    bool guesses, complete;
    struct macros macros;
    struct branch branches[MAX_NESTING];
    size_t depth, inclusions;
    bool only_once[MAX_INCLUDED_FILES];
    struct buffer pending; /* text whose macros are still to be expanded */
    struct buffer *out;
};

static struct branch *current(struct pass *pass) {
    return &pass->branches[pass->depth];
}

static void expand_statement(struct pass *pass, const char *start, const char *end) {
    struct buffer text = {0}, results = {0};
    buffer_append(&text, start, (size_t)(end - start));
    pass->complete &= macros_expand(&pass->macros, buffer_text(&text), &results) && !text.failed;
    for (size_t at = 0; at < results.size; at += strlen(results.data + at) + 1)
        buffer_printf(pass->out, "%s\n", results.data + at);
    buffer_release(&text);
    buffer_release(&results);
}

/* A statement at a time, since the expander's cost grows with the square of its text. */
static void expand_pending(struct pass *pass) {
    const char *start = buffer_text(&pass->pending);
    int depth = 0;
    for (struct token token = token_first(start); token.size; token = token_next(token)) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth <= 0 && strchr(";{},", *token.text)) {
            expand_statement(pass, start, token.text + 1);
            start = token.text + 1;
        }
    }
    expand_statement(pass, start, strchr(start, '\0'));
    pass->complete &= !pass->pending.failed;
    pass->pending.size = 0;
}

static void enter_branch(struct pass *pass, const struct directive *directive,
                         const char *operand) {
    struct branch *branch = current(pass);
    bool holds = true, doubtful = false;
    if (branch->settled) {
        branch->active = false;
        return;
    }
    if (directive_is(directive, "if") || directive_is(directive, "elif"))
        holds = condition_holds(&pass->macros, operand, &doubtful);
    else if (!directive_is(directive, "else"))
        holds = condition_is_defined(&pass->macros, token_first(operand), &doubtful) ==
                directive_is(directive, "ifdef");
    doubtful &= !pass->guesses;
    branch->active = holds || doubtful;
    branch->settled = holds && !doubtful;
    branch->doubtful |= doubtful;
}

/* False if the directive is no conditional. */
static bool follow_conditional(struct pass *pass, const struct directive *directive,
                               const char *operand) {
    bool opens = !strncmp(directive->name, "if", 2);
    if (opens && pass->depth + 1 == MAX_NESTING) {
        pass->complete = false;
    } else if (opens) {
        struct branch outer = *current(pass);
        pass->depth++;
        *current(pass) = (struct branch){.settled = !outer.active, .doubtful = outer.doubtful};
        enter_branch(pass, directive, operand);
    } else if (directive_is(directive, "elif") || directive_is(directive, "else")) {
        enter_branch(pass, directive, operand);
    } else if (directive_is(directive, "endif")) {
        pass->depth -= pass->depth != 0;
    } else {
        return false;
    }
    return true;
}

static void read_text(struct pass *pass, const char *text, bool *only_once, int level);

static void include_header(struct pass *pass, const char *name, bool is_import, int level) {
    for (size_t i = 0; i < pass->source->header_count && i < MAX_INCLUDED_FILES; i++) {
        if (pass->only_once[i] || strcmp(pass->source->headers[i].name, name) != 0)
            continue;
        pass->only_once[i] = is_import;
        if (level < MAX_INCLUDE_DEPTH && ++pass->inclusions < MAX_INCLUSIONS)
            read_text(pass, pass->source->headers[i].text, &pass->only_once[i], level + 1);
        else
            pass->complete = false;
    }
}

static void include_headers(struct pass *pass, const char *operand, bool is_import, int level) {
    struct buffer names = {0};
    struct include include;
    macros_expand(&pass->macros, operand, &names);
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
        if (scan_name(names.data + at, &include))
            include_header(pass, include.name, is_import, level);
    buffer_release(&names);
}

static void define(struct pass *pass, const struct directive *directive, const char *operand) {
    expand_pending(pass);
    if (!current(pass)->doubtful)
        macros_undefine(&pass->macros, operand);
    if (directive_is(directive, "define"))
        pass->complete &= macros_define(&pass->macros, operand);
}

static void read_text(struct pass *pass, const char *text, bool *only_once, int level) {
    struct directive directive = {.end = text};
    for (; scan_directive(text, &directive); text = directive.end) {
        const char *operand = buffer_text(&directive.operand);
        if (current(pass)->active)
            scan_copy(text, directive.start, &pass->pending);
        if (follow_conditional(pass, &directive, operand) || !current(pass)->active)
            continue;
        if (directive_is(&directive, "define") || directive_is(&directive, "undef"))
            define(pass, &directive, operand);
        else if (directive_is(&directive, "include") || directive_is(&directive, "import"))
            include_headers(pass, operand, directive_is(&directive, "import"), level);
        else if (directive_is(&directive, "pragma") && !strcmp(operand, "once"))
            *only_once = true;
    }
    if (current(pass)->active)
        scan_copy(text, strchr(text, '\0'), &pass->pending);
}

static bool guess_predefined(struct macros *macros, const char *extensions) {
    static const char usual[] =
        "-D__OPENCL_VERSION__=120 -D__OPENCL_C_VERSION__=120 -DCL_VERSION_1_0=100 "
        "-DCL_VERSION_1_1=110 -DCL_VERSION_1_2=120 -DCL_VERSION_2_0=200 -DCL_VERSION_3_0=300 "
        "-D__ENDIAN_LITTLE__ -D__IMAGE_SUPPORT__";
    bool defined = macros_define_options(macros, usual);
    for (struct token name = token_first(extensions); name.size; name = token_next(name)) {
        char text[128];
        snprintf(text, sizeof text, "%.*s 1", (int)name.size, name.text);
        defined &= macros_define(macros, text);
    }
    return defined;
}

bool preprocess(const struct program_source *source, const char *extensions, struct buffer *out) {
    struct pass pass = {
        .source = source, .guesses = extensions, .branches = {{.active = true}}, .out = out};
    bool ignored;
    pass.complete = (!extensions || guess_predefined(&pass.macros, extensions)) &&
                    macros_define_options(&pass.macros, source->options);
    read_text(&pass, source->text, &ignored, 0);
    expand_pending(&pass);
    macros_release(&pass.macros);
    buffer_release(&pass.pending);
    buffer_text(out);
    return pass.complete && !out->failed;
}
