/* What a table's cell holds, and numbers as spreadsheets spell them: with decimal commas, and
 * digits in groups of three. */
#include "literal.h"
#include "table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define CELL_ENDS " \t\r\n,;|\"]"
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

/* The size of the word for a missing value at the start of the text, or 0. A spreadsheet's errors
 * are such as #DIV/0!, #NAME? and #N/A, in any language. */
static size_t missing_size(const char *text) {
    static const char *const words[] = {"null", "none", "n/a", "nat", "na",     "<na>",
                                        "n.a.", "n.d.", "nd",  "nil", "missing"};
    size_t size = strcspn(text, CELL_ENDS);
    if (*text != '#')
        return size_of_any(text, words, COUNT_OF(words)) == size ? size : 0;
    bool is_error = size > 2 && strchr("!?", text[size - 1]);
    bool is_not_available =
        text[1] == 'N' && size <= 4 && size > 2 && isupper((unsigned char)text[size - 1]);
    return is_error || is_not_available ? size : 0;
}

static size_t word_size(const char *text) {
    static const char *const words[] = {"infinity", "inf", "nan", "true", "false"};
    size_t size = size_of_any(text, words, COUNT_OF(words));
    return strchr(CELL_ENDS, text[size]) ? size : 0;
}

bool cell_is_value(const char *text) {
    const char *at = skip_sign(text);
    return isdigit((unsigned char)at[*at == '.' || *at == ',']) || word_size(at) ||
           missing_size(at);
}

bool cell_is_missing(const char *cell) {
    return !isdigit((unsigned char)*cell) && !cell[missing_size(cell)];
}

bool cell_is_digits(const char *cell, int64_t *number) {
    size_t size = strspn(cell, DIGITS);
    *number = strtoll(cell, NULL, 10);
    return size && !cell[size];
}

static bool is_number(const char *cell, char decimal_mark) {
    char literal[MAX_LITERAL_BYTES];
    double parts[2];
    return !cell_to_literal(cell, decimal_mark, literal) &&
           literal_store(literal, CLS_COMPLEX128, parts) != CLS_E_INVALID;
}

/* East Asian text has full-width digits, U+FF10 to U+FF19. */
static bool is_digit(const unsigned char *at) {
    return isdigit(*at) || (at[0] == 0xef && at[1] == 0xbc && at[2] >= 0x90 && at[2] <= 0x99);
}

enum cell_kind cell_kind(const char *cell) {
    const char *unsigned_part = skip_sign(cell);
    if (!*cell)
        return CELL_EMPTY;
    if (cell_is_missing(cell))
        return CELL_MISSING;
    if (*unsigned_part && !unsigned_part[word_size(unsigned_part)])
        return CELL_WORD;
    if (is_number(cell, '.') || is_number(cell, ','))
        return CELL_NUMBER;
    /* A name has a letter before any digit. Other scripts' letters are two bytes from 0xc3 on, or
     * longer from 0xe3 on; signs and currencies lie between. */
    for (const unsigned char *at = (const unsigned char *)cell; *at && !is_digit(at); at++)
        if (isalpha(*at) || (*at >= 0xc3 && *at != 0xe2))
            return CELL_NAME;
    return CELL_DOUBTFUL;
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

bool cell_may_be_group(const char *cell, bool is_first, bool is_last) {
    const char *digits = is_first ? skip_sign(cell) : cell;
    size_t count = strspn(digits, DIGITS);
    bool ends_well = !digits[count] || (is_last && strchr(".,", digits[count]));
    return ends_well && (is_first ? may_start_groups(digits) : count == 3);
}

char cell_decimal_mark(const char *cell) {
    const char *digits = skip_sign(cell), *first = strpbrk(digits, ".,"), *last = first;
    if (!first || !cell_is_value(cell))
        return 0;
    for (const char *at = first; (at = strpbrk(at + 1, ".,"));)
        last = at;
    if (*last != *first)
        return *last;
    /* A mark that comes more than once separates groups, so the decimal mark is the other one. */
    if (last != first)
        return *first == '.' ? ',' : '.';
    bool may_group = may_start_groups(digits) && first == digits + strspn(digits, DIGITS) &&
                     group_mark_size(first, *first) && !first[4];
    return (char)(may_group ? '?' : *first);
}

cls_status cell_to_literal(const char *cell, char decimal_mark, char literal[MAX_LITERAL_BYTES]) {
    char other_mark = decimal_mark == ',' ? '.' : ',';
    const char *at = skip_sign(cell);
    size_t size = 0, step;
    if (strlen(cell) >= MAX_LITERAL_BYTES)
        return fail(CLS_E_INVALID, "\"%.20s...\" is too long for a number", cell);
    if (at != cell)
        literal[size++] = *cell == '+' ? '+' : '-';
    for (bool grouped = may_start_groups(at); *at; at++) {
        if (grouped && (step = group_mark_size(at, other_mark)))
            at += step;
        grouped &= isdigit((unsigned char)*at) != 0;
        if (*at == other_mark && cell_is_value(cell))
            return fail(CLS_E_INVALID, "\"%s\" is not a number where '%c' is the decimal mark",
                        cell, decimal_mark);
        bool is_fortran_exponent = *at == 'D' && (at[1] == '+' || at[1] == '-');
        literal[size] = (char)(*at == decimal_mark ? '.' : *at);
        if (is_fortran_exponent)
            literal[size] = 'e';
        size++;
    }
    literal[size] = '\0';
    return CLS_OK;
}
