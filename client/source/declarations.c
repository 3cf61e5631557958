/* Reads declarations as far as pointers, arrays and `const` go. */
#include "declarations.h"

#include "common/base/macros.h"

/* The merged declarations of one name. */
struct search {
    struct declaration found;
    bool has_found;
};

static void consider(struct search *search, struct declaration other) {
    struct declaration *found = &search->found;
    if (!token_equal(other.name, found->name))
        return;
    found->depth = GREATER(found->depth, other.depth);
    found->is_const = other.is_const && (found->is_const || !search->has_found);
    found->has_star |= other.has_star;
    search->has_found = true;
}

static struct search look_up(const struct buffer *list, struct token name) {
    struct search search = {{name}};
    const struct declaration *listed = (const void *)list->data;
    for (size_t i = 0; i < list->size / sizeof *listed; i++)
        consider(&search, listed[i]);
    return search;
}

/* Adds one declarator to `type`, which the words before it fill and the next one shares. A `const`
 * after a star, or beside a pointer's typedef, is the pointer's own. */
static struct declaration read_declarator(const struct types *types, struct token_span text,
                                          struct declaration *type) {
    struct declaration own = {{text.first.text}};
    SPAN_EACH (token, text) {
        if (token_is(token, "="))
            break;
        if (token_is(token, "__attribute__")) {
            token = token_closing(token_next(token));
        } else if (token_is_one_of(token, "[{")) {
            own.depth += token_is(token, "[");
            token = token_closing(token);
        } else if (token_is(token, "*")) {
            own.depth++;
            own.has_star = true;
        } else if (token_is(token, "const")) {
            type->is_const |= !own.has_star && !type->has_star;
        } else if (token_is_name(token)) {
            struct search known = look_up(&types->typedefs, token);
            known.found.is_const |= type->is_const && !known.found.has_star;
            *type = known.has_found ? known.found : *type;
            own.name = token;
        }
    }
    return (struct declaration){own.name, own.depth + type->depth, type->is_const,
                                own.has_star || type->has_star};
}

struct declaration declaration_read(const struct types *types, struct token_span text) {
    return read_declarator(types, text, &(struct declaration){0});
}

/* Appends what one statement declares. */
static void list_declarators(const struct types *types, struct token first, struct buffer *list) {
    struct declaration type = {0};
    ITEMS_EACH (item, first) {
        struct declaration declared = read_declarator(types, item, &type);
        buffer_append(list, &declared, sizeof declared);
    }
}

/* From `struct` or `union` to where the brace before its members would be. */
static struct token skip_tag(struct token keyword) {
    struct token token = token_skip_attributes(token_next(keyword));
    return token_is_name(token) ? token_next(token) : token;
}

static void list_members(struct types *types, struct token open) {
    struct token_span body = {open, token_closing(open)};
    SPAN_EACH (token, body)
        if (token_is_one_of(token, "{;"))
            list_declarators(types, token_next(token), &types->members);
}

bool types_read(struct types *types, const char *program) {
    *types = (struct types){0};
    struct token statement = token_first(program);
    for (struct token token = statement; token.size; token = token_next(token)) {
        bool begins_struct = token_is(token, "struct") || token_is(token, "union");
        if (token_is(token, "typedef"))
            list_declarators(types, statement, &types->typedefs);
        else if (begins_struct && token_is(skip_tag(token), "{"))
            list_members(types, skip_tag(token));
        else if (token_is_one_of(token, ";{}"))
            statement = token_next(token);
    }
    return !types->typedefs.failed && !types->members.failed;
}

void types_release(struct types *types) {
    buffer_release(&types->typedefs);
    buffer_release(&types->members);
}

unsigned types_member_depth(const struct types *types, struct token member) {
    return look_up(&types->members, member).found.depth;
}

/* A type and then a name or a star, as in `int i` or `float (*rows)[4]`. */
static bool begins_declaration(struct token first) {
    struct token second = token_next(first);
    bool is_row_pointer = token_is(second, "(") && token_is(token_next(second), "*") &&
                          token_is(token_next(token_closing(second)), "[");
    return token_is_name(first) && !token_precedes_expression(first) &&
           (token_is_name(second) || token_is(second, "*") || is_row_pointer);
}

struct declaration declaration_find(const struct types *types, const struct definition *function,
                                    struct token name) {
    struct search search = {{name}};
    ITEMS_EACH (parameter, token_next(function->parameters))
        consider(&search, declaration_read(types, parameter));
    SPAN_EACH (token, ((struct token_span){function->body, function->end})) {
        bool is_loop = token_is(token, "for");
        struct token first = token_skip_attributes(token_next(is_loop ? token_next(token) : token));
        if (!(is_loop || token_is_one_of(token, ";{}")) || !begins_declaration(first))
            continue;
        struct declaration type = {0};
        ITEMS_EACH (item, first)
            consider(&search, read_declarator(types, item, &type));
    }
    return search.found;
}
