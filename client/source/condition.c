/* Works out the value of an #if. */
#include "condition.h"

#include "common/base/text.h"

#include <stdint.h>
#include <stdlib.h>

#define MAX_NESTING 256

struct parser {
    const char *at;
    int depth;
    bool *doubtful;
};

static bool may_be_the_compilers(struct token name) {
    static const char *const prefixes[] = {"_",    "cl_",   "CL_", "CLK_", "FP_", "FLT_",
                                           "DBL_", "HALF_", "M_",  "pocl", "POCL"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (text_starts_with(name.text, prefixes[i]))
            return true;
    return false;
}

bool condition_is_defined(const struct macros *macros, struct token name, bool *doubtful) {
    bool defined = macros_has(macros, name);
    *doubtful |= !defined && may_be_the_compilers(name);
    return defined;
}

static bool consume(struct parser *parser, const char *symbol) {
    parser->at += strspn(parser->at, BLANKS);
    bool found = text_starts_with(parser->at, symbol);
    parser->at += found ? strlen(symbol) : 0;
    return found;
}

static int64_t parse_choice(struct parser *parser);

static int64_t parse_operand(struct parser *parser) {
    int64_t value = 0;
    struct token token = token_first(parser->at);
    parser->at = token.text + token.size;
    if (!token.size || ++parser->depth > MAX_NESTING) {
        *parser->doubtful = true;
        return 0;
    }
    if (token_is(token, "(")) {
        value = parse_choice(parser);
        *parser->doubtful |= !consume(parser, ")");
    } else if (strchr("!~-+", *token.text)) {
        uint64_t inner = (uint64_t)parse_operand(parser);
        uint64_t results[] = {!inner, ~inner, -inner, inner};
        value = (int64_t)results[strcspn("!~-+", (char[]){*token.text, '\0'})];
    } else if (token_is_name(token)) {
        value = token_is(token, "true");
        *parser->doubtful |= may_be_the_compilers(token);
    } else {
        value = (int64_t)strtoull(token.text, NULL, 0);
        *parser->doubtful |= *token.text < '0' || *token.text > '9';
    }
    parser->depth--;
    return value;
}

/* Longer symbols come before those that start them. A higher level binds tighter. */
static const struct binary {
    const char *symbol;
    int level;
} binaries[] = {{"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7},
                {"<<", 8}, {">>", 8}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
                {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

static int64_t apply(const struct binary *binary, int64_t a, int64_t b) {
    uint64_t left = (uint64_t)a, right = (uint64_t)b;
    bool divides = b && (a != INT64_MIN || b != -1);
    const int64_t results[] = {a || b,
                               a && b,
                               a == b,
                               a != b,
                               a <= b,
                               a >= b,
                               (int64_t)(left << (right & 63)),
                               a >> (right & 63),
                               a | b,
                               a ^ b,
                               a & b,
                               a<b, a>
                                   b,
                               (int64_t)(left + right),
                               (int64_t)(left - right),
                               (int64_t)(left * right),
                               divides ? a / b : 0,
                               divides ? a % b : 0};
    _Static_assert(sizeof results / sizeof *results == sizeof binaries / sizeof *binaries,
                   "one for each");
    return results[binary - binaries];
}

static const struct binary *next_binary(const struct parser *parser) {
    for (size_t i = 0; i < sizeof binaries / sizeof *binaries; i++)
        if (text_starts_with(token_first(parser->at).text, binaries[i].symbol))
            return &binaries[i];
    return NULL;
}

static int64_t parse_level(struct parser *parser, int level) {
    int64_t value = parse_operand(parser);
    for (const struct binary *binary; (binary = next_binary(parser)) && binary->level >= level;) {
        consume(parser, binary->symbol);
        value = apply(binary, value, parse_level(parser, binary->level + 1));
    }
    return value;
}

static int64_t parse_choice(struct parser *parser) {
    int64_t value = parse_level(parser, 1);
    if (!consume(parser, "?") || ++parser->depth > MAX_NESTING)
        return value;
    int64_t if_true = parse_choice(parser);
    *parser->doubtful |= !consume(parser, ":");
    int64_t if_false = parse_choice(parser);
    parser->depth--;
    return value ? if_true : if_false;
}

static void answer_defined(const struct macros *macros, const char *at, struct buffer *out,
                           bool *doubtful) {
    for (struct token token; (token = token_first(at)).size; at = token.text + token.size) {
        if (!token_is(token, "defined")) {
            buffer_append(out, at, (size_t)(token.text + token.size - at));
            continue;
        }
        bool has_brackets = token_is(token_next(token), "(");
        token = has_brackets ? token_next(token_next(token)) : token_next(token);
        buffer_printf(out, " %d ", condition_is_defined(macros, token, doubtful));
        if (has_brackets)
            token = token_next(token);
    }
}

bool condition_holds(const struct macros *macros, const char *text, bool *doubtful) {
    struct buffer answered = {0}, expanded = {0};
    answer_defined(macros, text, &answered, doubtful);
    *doubtful |= macros_expand(macros, buffer_text(&answered), &expanded) != 1;
    struct parser parser = {buffer_text(&expanded), 0, doubtful};
    bool holds = parse_choice(&parser);
    *doubtful |= token_first(parser.at).size != 0;
    buffer_release(&answered);
    buffer_release(&expanded);
    return holds;
}
