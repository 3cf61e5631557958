/* Defines and expands macros. */
#include "macros.h"

#include "common/base/macros.h"

#include <stdlib.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_COMBINATIONS 1024
#define MAX_STEPS 1024
#define MAX_DEPTH 64
#define MAX_PARAMS 32
#define MAX_TEXT_BYTES (64 * KIB)

struct macro {
    char *text;
    size_t name_size;
};

/* One expansion, with one definition chosen for each macro that it meets. */
struct run {
    const struct macros *macros;
    struct {
        struct token name;
        size_t chosen, count;
    } choices[MAX_DEPTH];
    size_t choice_count;
    /* A macro is not expanded inside its own replacement, which ends `rest` bytes from the end. */
    struct {
        struct token name;
        size_t rest;
    } active[MAX_DEPTH];
    size_t depth, steps;
    bool failed;
};

static const struct macro *definitions(const struct macros *macros, size_t *count) {
    *count = macros->definitions.size / sizeof(struct macro);
    return (const struct macro *)(const void *)macros->definitions.data;
}

bool macros_define(struct macros *macros, const char *text) {
    text += strspn(text, " \t");
    size_t count;
    const struct macro *all = definitions(macros, &count);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(all[i].text, text))
            return true;
    struct macro macro = {strdup(text), strspn(text, WORD)};
    if (macro.text)
        buffer_append(&macros->definitions, &macro, sizeof macro);
    if (macro.text && !macros->definitions.failed)
        return true;
    free(macro.text);
    return false;
}

static bool has_name(const struct macro *macro, struct token name) {
    return token_equal((struct token){macro->text, macro->name_size}, name);
}

void macros_undefine(struct macros *macros, const char *name) {
    struct macro *all = (struct macro *)(void *)macros->definitions.data;
    size_t count = macros->definitions.size / sizeof *all, kept = 0;
    struct token wanted = token_first(name);
    for (size_t i = 0; i < count; i++) {
        if (has_name(&all[i], wanted))
            free(all[i].text);
        else
            all[kept++] = all[i];
    }
    macros->definitions.size = kept * sizeof *all;
}

bool macros_has(const struct macros *macros, struct token name) {
    size_t count;
    const struct macro *all = definitions(macros, &count);
    for (size_t i = 0; i < count; i++)
        if (has_name(&all[i], name))
            return true;
    return false;
}

size_t option_word_size(const char *text) {
    size_t size = 0;
    for (bool quoted = false; text[size] && (quoted || !strchr(BLANKS, text[size])); size++)
        quoted ^= text[size] == '"';
    return size;
}

static bool define_option(struct macros *macros, const char *word) {
    struct buffer text = {0};
    size_t quoted = *word == '"', size = option_word_size(word);
    bool has_value = false;
    for (size_t i = quoted; i + quoted < size; i++) {
        i += word[i] == '\\' && word[i + 1] == '"';
        buffer_append(&text, word[i] == '=' && !has_value ? " " : word + i, 1);
        has_value |= word[i] == '=';
    }
    if (!has_value)
        buffer_printf(&text, " 1");
    bool defined = !text.failed && macros_define(macros, buffer_text(&text));
    buffer_release(&text);
    return defined;
}

bool macros_define_options(struct macros *macros, const char *options) {
    for (const char *at = options; *(at += strspn(at, BLANKS)); at += option_word_size(at)) {
        if (strncmp(at, "-D", 2) != 0)
            continue;
        at += 2 + strspn(at + 2, BLANKS);
        if (!define_option(macros, at))
            return false;
    }
    return true;
}

void macros_release(struct macros *macros) {
    size_t count;
    const struct macro *all = definitions(macros, &count);
    for (size_t i = 0; i < count; i++)
        free(all[i].text);
    buffer_release(&macros->definitions);
}

static struct token token_at(const char *at) {
    size_t size = strspn(at, WORD);
    return (struct token){at, size || !*at ? size : (size_t)(scan_piece(at) - at)};
}

static struct token trimmed(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    while (at < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct token){at, (size_t)(end - at)};
}

static const struct macro *choose(struct run *run, struct token name) {
    for (size_t i = 0; i < run->depth; i++)
        if (token_equal(run->active[i].name, name))
            return NULL;
    size_t slot = 0, total, count = 0;
    while (slot < run->choice_count && !token_equal(run->choices[slot].name, name))
        slot++;
    size_t wanted = slot < run->choice_count ? run->choices[slot].chosen : 0;
    const struct macro *all = definitions(run->macros, &total), *found = NULL;
    for (size_t i = 0; i < total; i++)
        if (has_name(&all[i], name) && count++ == wanted)
            found = &all[i];
    if (count < 2 || slot < run->choice_count)
        return found;
    if ((run->failed |= slot == MAX_DEPTH))
        return NULL;
    run->choices[slot].name = (struct token){found->text, name.size};
    run->choices[slot].chosen = 0;
    run->choices[slot].count = count;
    run->choice_count++;
    return found;
}

/* Splits the list that opens at `at` into at most `limit` items. Returns its end, or NULL. */
static const char *split(const char *at, struct token *items, size_t limit, size_t *count) {
    *count = 0;
    if (*at != '(')
        return NULL;
    const char *start = ++at;
    for (size_t nesting = 0; *at; at += token_at(at).size) {
        if (!nesting && (*at == ')' || (*at == ',' && *count + 1 < limit))) {
            items[(*count)++] = trimmed(start, at);
            start = at + 1;
            if (*at == ')')
                return start;
        }
        nesting += (size_t)((*at == '(') - (*at == ')'));
    }
    return NULL;
}

struct call {
    struct token params[MAX_PARAMS], args[MAX_PARAMS];
    size_t count;
};

static const struct token *argument(const struct call *call, struct token name) {
    static const struct token dots = {"...", 3}, rest = {"__VA_ARGS__", 11};
    for (size_t i = 0; i < call->count && name.size; i++)
        if (token_equal(call->params[i], token_equal(name, rest) ? dots : name))
            return &call->args[i];
    return NULL;
}

static void expand(struct run *run, struct token input, struct buffer *out);

static void substitute(struct run *run, const char *body, const struct call *call,
                       struct buffer *out) {
    bool pasted = false;
    for (const char *at = body; *at;) {
        struct token token = token_at(at);
        const char *end = at + token.size, *next = end + strspn(end, " \t");
        const struct token *arg = argument(call, token), *quoted = argument(call, token_at(next));
        bool pastes = !strncmp(next, "##", 2);
        if (*at == '#' && quoted) {
            buffer_printf(out, "\"%.*s\"", (int)quoted->size, quoted->text);
            end = next + token_at(next).size;
        } else if (arg && !pasted && !pastes) {
            expand(run, *arg, out);
        } else {
            buffer_append(out, arg ? arg->text : at, arg ? arg->size : token.size);
        }
        at = pastes ? next + 2 + strspn(next + 2, " \t") : end;
        pasted = pastes;
    }
}

/* Appends the replacement of a use whose name ends at `at`. Returns the use's end, or NULL. */
static const char *replace(struct run *run, const struct macro *macro, const char *at,
                           struct buffer *out) {
    struct call call = {0};
    const char *body = macro->text + macro->name_size;
    if (*body == '(') {
        size_t wanted;
        body = split(body, call.params, MAX_PARAMS, &wanted);
        at = body ? split(at + strspn(at, " \t"), call.args, wanted, &call.count) : NULL;
    }
    if (at)
        substitute(run, body + strspn(body, " \t"), &call, out);
    return at;
}

static void expand(struct run *run, struct token input, struct buffer *out) {
    struct buffer text = {0};
    size_t outer = run->depth;
    buffer_append(&text, input.text, input.size);
    run->failed |= ++run->steps > MAX_STEPS;
    for (const char *at = buffer_text(&text); *at && !run->failed;) {
        while (run->depth > outer && strlen(at) <= run->active[run->depth - 1].rest)
            run->depth--;
        struct token token = token_at(at);
        struct buffer next = {0};
        const struct macro *macro = token_is_name(token) ? choose(run, token) : NULL;
        const char *end = macro ? replace(run, macro, at + token.size, &next) : NULL;
        if (!end) {
            buffer_append(out, at, token.size);
            at += token.size;
            continue;
        }
        run->failed |= run->depth == MAX_DEPTH || ++run->steps > MAX_STEPS ||
                       next.size > MAX_TEXT_BYTES || next.failed;
        if (!run->failed) {
            run->active[run->depth].name = (struct token){macro->text, macro->name_size};
            run->active[run->depth++].rest = strlen(end);
        }
        buffer_printf(&next, "%s", end);
        buffer_release(&text);
        text = next;
        at = buffer_text(&text);
    }
    run->depth = outer;
    run->failed |= text.failed;
    buffer_release(&text);
}

/* Moves on to the next combination of definitions. False after the last. */
static bool advance(struct run *run) {
    for (; run->choice_count; run->choice_count--)
        if (++run->choices[run->choice_count - 1].chosen <
            run->choices[run->choice_count - 1].count)
            return true;
    return false;
}

size_t macros_expand(const struct macros *macros, const char *text, struct buffer *out) {
    struct run run = {.macros = macros};
    size_t count = 0, tried = 0;
    do {
        struct buffer result = {0};
        run.steps = 0;
        expand(&run, (struct token){text, strlen(text)}, &result);
        const char *whole = buffer_text(&result), *known = out->data;
        struct token found = trimmed(whole, strchr(whole, '\0'));
        size_t i = 0;
        for (; i < count && !token_equal((struct token){known, strlen(known)}, found); i++)
            known += strlen(known) + 1;
        if (i == count) {
            buffer_append(out, found.text, found.size);
            buffer_append(out, "", 1);
            count++;
        }
        run.failed |= result.failed || out->failed || ++tried > MAX_COMBINATIONS;
        buffer_release(&result);
    } while (!run.failed && advance(&run));
    return run.failed ? 0 : count;
}
