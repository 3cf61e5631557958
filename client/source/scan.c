/* Scans OpenCL C text. */
#include "scan.h"

#include "common/base/text.h"

#include <ctype.h>
#include <stdio.h>

void scan_normalise(struct buffer *text) {
    if (text_starts_with(buffer_text(text), "\xef\xbb\xbf"))
        buffer_drop_front(text, 3);
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++) {
        bool is_return = text->data[i] == '\r';
        text->data[kept++] = (char)(is_return ? '\n' : text->data[i]);
        i += is_return && i + 1 < text->size && text->data[i + 1] == '\n';
    }
    text->size = kept;
}

const char *scan_name(const char *at, struct include *include) {
    if (*at != '"' && *at != '<')
        return NULL;
    include->quoted = *at++ == '"';
    size_t size = strcspn(at, include->quoted ? "\"\n" : ">\n");
    if (size >= PATH_MAX || at[size] != (include->quoted ? '"' : '>'))
        return NULL;
    *(char *)mempcpy(include->name, at, size) = '\0';
    return at + size + 1;
}

/* Compilers forgive blanks between the backslash and the line's end. */
static size_t splice_size(const char *at) {
    size_t size = *at == '\\' ? 1 + strspn(at + 1, " \t") : 0;
    return size && at[size] == '\n' ? size + 1 : 0;
}

static bool is_comment(const char *at) {
    return at[0] == '/' && (at[1] == '*' || at[1] == '/');
}

const char *scan_piece(const char *at) {
    if (text_starts_with(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : strchr(at, '\0');
    }
    if (splice_size(at))
        return at + splice_size(at);
    if (!is_comment(at) && *at != '"' && *at != '\'')
        return at + 1;
    char close = (char)(is_comment(at) ? '\n' : *at);
    for (at++; *at && *at != close && *at != '\n';) {
        bool escapes = close != '\n' && *at == '\\' && at[1];
        at += splice_size(at) ? splice_size(at) : 1U + escapes;
    }
    return at + (*at == close && close != '\n');
}

void scan_copy(const char *at, const char *end, struct buffer *out) {
    for (const char *next; at < end; at = next) {
        next = scan_piece(at);
        if (is_comment(at) || isspace((unsigned char)*at)) {
            buffer_append(out, " ", 1);
            continue;
        }
        for (; at < next; at += splice_size(at) ? splice_size(at) : 1)
            buffer_append(out, at, !splice_size(at));
    }
}

/* The size of a '#' in any of its spellings, or 0. */
static size_t hash_size(const char *at) {
    if (text_starts_with(at, "?\?="))
        return 3;
    return text_starts_with(at, "%:") ? 2 : *at == '#';
}

/* What looks like a comment or a quote between a name's angle brackets is part of the name. */
static void copy_directive(const char *at, struct directive *directive) {
    struct buffer *line = &directive->operand;
    struct include ignored;
    line->size = 0;
    while (*at && *at != '\n') {
        const char *name_end =
            *at == '<' && strstr(buffer_text(line), "include") ? scan_name(at, &ignored) : NULL;
        const char *next = name_end ? name_end : scan_piece(at);
        if (name_end)
            buffer_append(line, at, (size_t)(next - at));
        else
            scan_copy(at, next, line);
        at = next;
    }
    directive->end = at;
}

bool scan_directive(const char *at, struct directive *directive) {
    for (bool line_start = true; *at && !(line_start && hash_size(at)); at = scan_piece(at)) {
        bool is_blank = isspace((unsigned char)*at) || is_comment(at) || splice_size(at);
        line_start = *at == '\n' || (line_start && is_blank);
    }
    struct buffer *operand = &directive->operand;
    if (!*at) {
        buffer_release(operand);
        return false;
    }
    directive->start = at;
    copy_directive(at + hash_size(at), directive);
    struct token name = token_first(buffer_text(operand));
    snprintf(directive->name, sizeof directive->name, "%.*s", (int)name.size, name.text);
    if (!operand->failed)
        buffer_drop_front(operand, (size_t)(token_next(name).text - operand->data));
    while (operand->size && operand->data[operand->size - 1] == ' ')
        operand->size--;
    return true;
}

bool directive_is(const struct directive *directive, const char *name) {
    return !strcmp(directive->name, name);
}

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

struct token token_first(const char *text) {
    const char *start = text + strspn(text, BLANKS), *end = start;
    while (is_word_byte(*end))
        end++;
    if (end == start && *start)
        end = *start == '/' ? start + 1 : scan_piece(start);
    return (struct token){start, (size_t)(end - start)};
}

struct token token_next(struct token token) {
    return token_first(token.text + token.size);
}

bool token_equal(struct token a, struct token b) {
    return a.size == b.size && !memcmp(a.text, b.text, a.size);
}

bool token_is(struct token token, const char *word) {
    return token_equal(token, (struct token){word, strlen(word)});
}

bool token_is_name(struct token token) {
    return token.size && is_word_byte(*token.text) && !isdigit((unsigned char)*token.text);
}

bool token_is_one_of(struct token token, const char *characters) {
    return token.size == 1 && strchr(characters, *token.text);
}

bool token_precedes_expression(struct token token) {
    return token_is(token, "return") || token_is(token, "else") || token_is(token, "do");
}

struct token token_closing(struct token open) {
    struct token token = open;
    for (int depth = 0; token.size; token = token_next(token)) {
        depth += (strchr("([{", *token.text) != NULL) - (strchr(")]}", *token.text) != NULL);
        if (depth <= 0)
            break;
    }
    return token;
}

struct token token_skip_attributes(struct token token) {
    while (token_is(token, "__attribute__"))
        token = token_next(token_closing(token_next(token)));
    return token;
}

struct token_span span_from(struct token first) {
    struct token end = first;
    while (end.size && !token_is_one_of(end, ",;)]}"))
        end = token_next(token_closing(end));
    return (struct token_span){first, end};
}

struct token_span span_next(struct token_span item) {
    return token_is(item.end, ",") ? span_from(token_next(item.end)) : (struct token_span){0};
}

struct token_span span_of_item(struct token open, size_t index) {
    ITEMS_EACH (item, token_next(open))
        if (!index--)
            return item;
    return (struct token_span){open, open};
}

bool scan_function(struct token token, struct definition *function) {
    for (; (token = token_skip_attributes(token)).size; token = token_next(token)) {
        if (!token_is_name(token) || !token_is(token_next(token), "("))
            continue;
        function->name = token;
        function->parameters = token_next(token);
        token = token_closing(function->parameters);
        function->body = token_skip_attributes(token_next(token));
        if (token_is(function->body, "{")) {
            function->end = token_closing(function->body);
            return true;
        }
    }
    return false;
}
