/* Parses the declarations of structs, unions and typedefs. */
#include "members.h"

#include "scan.h"

#include <stdio.h>
#include <string.h>

#define MAX_DEPTH 32

struct parser {
    const char *program;
    int depth;
    bool failed;
    struct buffer *members;
};

struct type {
    const char *body; /* the opening brace of a struct or union, or NULL */
    size_t rank;
    bool is_pointer;
};

static bool is_one_of(struct token token, const char *words) {
    for (struct token word = token_first(words); word.size; word = token_next(word))
        if (token_equal(token, word))
            return true;
    return false;
}

static struct token skip_decoration(struct token token) {
    for (;; token = token_next(token)) {
        if (is_one_of(token, "__attribute__ _Alignas"))
            token = token_closing(token_next(token));
        else if (!is_one_of(token,
                            "const volatile restrict __restrict typedef global __global local "
                            "__local constant __constant private __private __extension__"))
            return token;
    }
}

static const char *find_tag(const char *program, struct token tag) {
    for (struct token token = token_first(program); token.size; token = token_next(token)) {
        struct token name =
            is_one_of(token, "struct union") ? skip_decoration(token_next(token)) : token;
        if (name.text != token.text && token_equal(name, tag) && token_is(token_next(name), "{"))
            return token_next(name).text;
    }
    return NULL;
}

static struct type find_typedef(struct parser *parser, struct token name);

/* From `struct`, `union` or `enum`. */
static struct type parse_tagged(struct parser *parser, struct token *at) {
    bool is_enum = token_is(*at, "enum");
    struct token tag = skip_decoration(token_next(*at));
    const char *body = NULL;
    *at = token_is_name(tag) ? token_next(tag) : tag;
    if (token_is(*at, "{")) {
        body = at->text;
        *at = token_next(token_closing(*at));
    } else {
        body = find_tag(parser->program, tag);
    }
    return (struct type){is_enum ? NULL : body};
}

/* Moves past a declaration's type. With `resolves`, the name of a typedef is followed. */
static struct type parse_specifier(struct parser *parser, struct token *at, bool resolves) {
    static const char builtin[] = "signed unsigned char short int long";
    struct type type = {0};
    *at = skip_decoration(*at);
    if (is_one_of(*at, "struct union enum"))
        return parse_tagged(parser, at);
    if (!is_one_of(*at, builtin)) {
        type = resolves ? find_typedef(parser, *at) : type;
        *at = token_next(*at);
        return type;
    }
    while (is_one_of(*at, builtin))
        *at = skip_decoration(token_next(*at));
    return type;
}

/* Moves past one declarator, and returns its name, which may be empty. */
static struct token parse_declarator(struct token *at, struct type *type) {
    for (*at = skip_decoration(*at); token_is(*at, "*"); *at = skip_decoration(token_next(*at)))
        type->is_pointer = true;
    struct token name = {at->text, token_is_name(*at) ? at->size : 0};
    if (name.size)
        *at = token_next(*at);
    for (*at = skip_decoration(*at); token_is(*at, "[");
         *at = skip_decoration(token_next(token_closing(*at))))
        type->rank++;
    return name;
}

/* Whether the typedef at `at` declares `name`; if so, `type` gets what its declarator adds. */
static bool declares(struct parser *parser, struct token at, struct token name, struct type *type) {
    parse_specifier(parser, &at, false);
    for (;; at = token_next(at)) {
        *type = (struct type){0};
        if (token_equal(parse_declarator(&at, type), name))
            return true;
        if (!token_is(at, ","))
            return false;
    }
}

/* A name that no typedef declares is one of the language's. */
static struct type find_typedef(struct parser *parser, struct token name) {
    struct type added = {0};
    if ((parser->failed |= parser->depth == MAX_DEPTH))
        return added;
    for (struct token token = token_first(parser->program); token.size; token = token_next(token)) {
        if (token_is(token, "{"))
            token = token_closing(token);
        if (!token_is(token, "typedef") || !declares(parser, token, name, &added))
            continue;
        parser->depth++;
        struct type base = parse_specifier(parser, &token, true);
        parser->depth--;
        return (struct type){base.body, base.rank + added.rank,
                             base.is_pointer || added.is_pointer};
    }
    return (struct type){0};
}

static void list_body(struct parser *parser, const char *body, const char *prefix);

static void list_member(struct parser *parser, struct type type, struct token name,
                        const char *prefix) {
    struct member member = {.rank = type.rank, .is_struct = type.body && !type.is_pointer};
    struct buffer inner = {0};
    int size =
        snprintf(member.path, sizeof member.path, "%s%.*s", prefix, (int)name.size, name.text);
    parser->failed |= (size_t)size >= sizeof member.path || type.rank > MAX_MEMBER_RANK ||
                      parser->members->size / sizeof member == MAX_MEMBERS;
    buffer_append(parser->members, &member, name.size ? sizeof member : 0);
    buffer_printf(&inner, "%s", member.path);
    for (size_t i = 0; i < type.rank && !parser->failed; i++)
        buffer_printf(&inner, "[0]");
    /* The members of a struct or union with no name count as the outer one's. */
    buffer_append(&inner, ".", name.size != 0);
    if (member.is_struct)
        list_body(parser, type.body, buffer_text(&inner));
    parser->failed |= inner.failed;
    buffer_release(&inner);
}

static void list_body(struct parser *parser, const char *body, const char *prefix) {
    struct token at = token_next(token_first(body));
    parser->failed |= parser->depth++ == MAX_DEPTH;
    for (; !parser->failed && !token_is(at, "}"); at = token_next(at)) {
        if (token_is(at, ";"))
            continue;
        struct type base = parse_specifier(parser, &at, true);
        for (;; at = token_next(at)) {
            struct type type = base;
            struct token name = parse_declarator(&at, &type);
            list_member(parser, type, name, prefix);
            if (!token_is(at, ","))
                break;
        }
        parser->failed |= !token_is(at, ";");
    }
    parser->depth--;
}

bool members_list(const char *program, const char *type, struct buffer *members) {
    struct parser parser = {.program = program, .members = members};
    struct token at = token_first(type);
    const char *body = parse_specifier(&parser, &at, true).body;
    if (body)
        list_body(&parser, body, "");
    return body && !parser.failed && !members->failed;
}
