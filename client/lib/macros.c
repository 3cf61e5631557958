/* Expands the macros of an #include directive. */
#include "macros.h"

#include "protocol/bounds.h"
#include "scan.h"

#include <stdlib.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_COMBINATIONS 1024
#define MAX_STEPS 1024
#define MAX_DEPTH 64
#define MAX_PARAMS 32
#define MAX_TEXT_BYTES (64 * KIB)

struct piece {
    const char *at;
    size_t size;
};

struct macro {
    char *text;
    size_t name_size;
};

/* One expansion, with one definition chosen for each macro that it meets. */
struct run {
    const struct macros *macros;
    struct {
        struct piece name;
        size_t chosen, count;
    } choices[MAX_DEPTH];
    size_t choice_count;
    /* A macro is not expanded inside its own replacement, which ends `rest` bytes from the end. */
    struct {
        struct piece name;
        size_t rest;
    } active[MAX_DEPTH];
    size_t depth, steps;
    bool failed;
};

bool macros_define(struct macros *macros, const char *text) {
    text += strspn(text, " \t");
    struct macro macro = {strdup(text), strspn(text, WORD)};
    if (macro.text)
        buffer_append(&macros->definitions, &macro, sizeof macro);
    if (macro.text && !macros->definitions.failed)
        return true;
    free(macro.text);
    return false;
}

static const struct macro *definitions(const struct macros *macros, size_t *count) {
    *count = macros->definitions.size / sizeof(struct macro);
    return (const struct macro *)(const void *)macros->definitions.data;
}

void macros_release(struct macros *macros) {
    size_t count;
    const struct macro *all = definitions(macros, &count);
    for (size_t i = 0; i < count; i++)
        free(all[i].text);
    buffer_release(&macros->definitions);
}

static bool same(struct piece a, struct piece b) {
    return a.size == b.size && !memcmp(a.at, b.at, a.size);
}

static struct piece token_at(const char *at) {
    size_t size = strspn(at, WORD);
    return (struct piece){at, size || !*at ? size : (size_t)(scan_token(at) - at)};
}

static struct piece trimmed(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    while (at < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct piece){at, (size_t)(end - at)};
}

static const struct macro *choose(struct run *run, struct piece name) {
    for (size_t i = 0; i < run->depth; i++)
        if (same(run->active[i].name, name))
            return NULL;
    size_t slot = 0, total, count = 0;
    while (slot < run->choice_count && !same(run->choices[slot].name, name))
        slot++;
    size_t wanted = slot < run->choice_count ? run->choices[slot].chosen : 0;
    const struct macro *all = definitions(run->macros, &total), *found = NULL;
    for (size_t i = 0; i < total; i++)
        if (same((struct piece){all[i].text, all[i].name_size}, name) && count++ == wanted)
            found = &all[i];
    if (count < 2 || slot < run->choice_count)
        return found;
    if ((run->failed |= slot == MAX_DEPTH))
        return NULL;
    run->choices[slot].name = (struct piece){found->text, name.size};
    run->choices[slot].chosen = 0;
    run->choices[slot].count = count;
    run->choice_count++;
    return found;
}

/* Splits the list that opens at `at` into at most `limit` items. Returns its end, or NULL. */
static const char *split(const char *at, struct piece *items, size_t limit, size_t *count) {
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
    struct piece params[MAX_PARAMS], args[MAX_PARAMS];
    size_t count;
};

static const struct piece *argument(const struct call *call, struct piece name) {
    static const struct piece dots = {"...", 3}, rest = {"__VA_ARGS__", 11};
    for (size_t i = 0; i < call->count && name.size; i++)
        if (same(call->params[i], same(name, rest) ? dots : name))
            return &call->args[i];
    return NULL;
}

static void expand(struct run *run, struct piece input, struct buffer *out);

static void substitute(struct run *run, const char *body, const struct call *call,
                       struct buffer *out) {
    bool pasted = false;
    for (const char *at = body; *at;) {
        struct piece token = token_at(at);
        const char *end = at + token.size, *next = end + strspn(end, " \t");
        const struct piece *arg = argument(call, token), *quoted = argument(call, token_at(next));
        bool pastes = !strncmp(next, "##", 2);
        if (*at == '#' && quoted) {
            buffer_printf(out, "\"%.*s\"", (int)quoted->size, quoted->at);
            end = next + token_at(next).size;
        } else if (arg && !pasted && !pastes) {
            expand(run, *arg, out);
        } else {
            buffer_append(out, arg ? arg->at : at, arg ? arg->size : token.size);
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

static void expand(struct run *run, struct piece input, struct buffer *out) {
    struct buffer text = {0};
    size_t outer = run->depth;
    buffer_append(&text, input.at, input.size);
    run->failed |= ++run->steps > MAX_STEPS;
    for (const char *at = buffer_text(&text); *at && !run->failed;) {
        while (run->depth > outer && strlen(at) <= run->active[run->depth - 1].rest)
            run->depth--;
        struct piece token = token_at(at);
        struct buffer next = {0};
        const struct macro *macro = choose(run, token);
        const char *end = macro ? replace(run, macro, at + token.size, &next) : NULL;
        if (!end) {
            buffer_append(out, at, token.size);
            at += token.size;
            continue;
        }
        run->failed |= run->depth == MAX_DEPTH || ++run->steps > MAX_STEPS ||
                       next.size > MAX_TEXT_BYTES || next.failed;
        if (!run->failed) {
            run->active[run->depth].name = (struct piece){macro->text, macro->name_size};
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
        expand(&run, (struct piece){text, strlen(text)}, &result);
        const char *whole = buffer_text(&result), *known = out->data;
        struct piece found = trimmed(whole, strchr(whole, '\0'));
        size_t i = 0;
        for (; i < count && !same((struct piece){known, strlen(known)}, found); i++)
            known += strlen(known) + 1;
        if (i == count) {
            buffer_append(out, found.at, found.size);
            buffer_append(out, "", 1);
            count++;
        }
        run.failed |= result.failed || out->failed || ++tried > MAX_COMBINATIONS;
        buffer_release(&result);
    } while (!run.failed && advance(&run));
    return run.failed ? 0 : count;
}
