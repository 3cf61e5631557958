/* Numbers as spreadsheets spell them: decimal commas, and digits in groups of three. */
#include "table.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\u2212"

static size_t size_of_any(const char *at, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strncasecmp(at, words[i], strlen(words[i])))
            return strlen(words[i]);
    return 0;
}

static const char *skip_sign(const char *cell) {
    static const char *const signs[] = {"-", "+", MINUS_SIGN};
    return cell + size_of_any(cell, signs, COUNT_OF(signs));
}

bool cell_is_value(const char *cell) {
    static const char *const words[] = {"infinity", "inf",   "nan",     "true",   "false",
                                        "null",     "none",  "n/a",     "na",     "#N/A",
                                        "#DIV/0!",  "#NUM!", "#VALUE!", "#NAME?", "#REF!"};
    const char *at = skip_sign(cell);
    size_t size = size_of_any(at, words, COUNT_OF(words));
    if (size)
        return strchr(" \t\r\n,;|\"", at[size]);
    return isdigit((unsigned char)at[*at == '.' || *at == ',']);
}

/* The size of the mark at `at` if it parts one group of digits from three more, else 0. */
static size_t group_mark_size(const char *at, char other_mark) {
    static const char *const marks[] = {" ", "'", "\u00a0", "\u202f", "\u2019"};
    size_t size = *at == other_mark ? 1 : size_of_any(at, marks, COUNT_OF(marks));
    return size && strspn(at + size, DIGITS) == 3 ? size : 0;
}

static bool may_start_groups(const char *digits) {
    size_t count = strspn(digits, DIGITS);
    return count >= 1 && count <= 3 && *digits != '0';
}

char cell_decimal_mark(const char *cell) {
    const char *digits = skip_sign(cell), *first = strpbrk(digits, ".,"), *last = first;
    if (!first || !cell_is_value(cell))
        return 0;
    for (const char *at = first; (at = strpbrk(at + 1, ".,"));)
        last = at;
    if (last != first)
        return (char)(*last != *first ? *last : *first == '.' ? ',' : '.');
    bool may_group = may_start_groups(digits) && first == digits + strspn(digits, DIGITS) &&
                     group_mark_size(first, *first) && !first[4];
    return (char)(may_group ? '?' : *first);
}

cls_status cell_store(const char *cell, char decimal_mark, cls_dtype dtype, void *element) {
    char plain[512], other_mark = decimal_mark == ',' ? '.' : ',';
    const char *at = skip_sign(cell);
    size_t size = 0, step;
    if (strlen(cell) >= sizeof plain)
        return literal_store(cell, strlen(cell), dtype, element);
    if (at != cell && *cell != '+')
        plain[size++] = '-';
    for (bool grouped = may_start_groups(at); *at; at++) {
        if (grouped && (step = group_mark_size(at, other_mark)))
            at += step;
        grouped &= isdigit((unsigned char)*at) != 0;
        if (*at == other_mark && cell_is_value(cell))
            return fail(CLS_E_INVALID, "\"%s\" is not a number where '%c' is the decimal mark",
                        cell, decimal_mark);
        plain[size++] = (char)(*at == decimal_mark ? '.' : *at);
    }
    cls_status status = literal_store(plain, size, dtype, element);
    return status == CLS_E_INVALID ? fail(status, "\"%.60s\" is not a number", cell) : status;
}
