/* Tells a table's data from its comments, titles and header. A row that may be data is never
 * dropped, and one that may be names is never read: the user is asked. */
#include "table.h"
#include "table_options.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_YEAR 1800
#define LAST_YEAR 2200

struct census {
    size_t of_kind[CELL_KINDS];
    size_t filled;
    size_t first; /* the first column that is filled */
};

static struct census census_of(const struct table *table, const struct row *row) {
    struct census census = {0};
    for (size_t i = 0; i < row->count; i++) {
        enum cell_kind kind = cell_kind(table_cell(table, row, i));
        census.of_kind[kind]++;
        if (kind != CELL_EMPTY && !census.filled++)
            census.first = i;
    }
    return census;
}

static bool is_blank(const struct table *table, const struct row *row) {
    return !row->count && !*table_cell(table, row, 0);
}

static void drop_comments(struct table *table) {
    size_t kept = 0;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const char *text = table_cell(table, row, 0);
        if (row->count || is_blank(table, row))
            table->rows[kept++] = *row;
        else if (row->line == 1 && !strncmp(text, SHAPE_COMMENT, strlen(SHAPE_COMMENT)))
            table->shape = text + strlen(SHAPE_COMMENT);
        else
            table_report_skipped(table, row, "a comment");
    }
    while (kept && is_blank(table, &table->rows[kept - 1]))
        kept--;
    table->count = kept;
}

/* As pandas writes columns that have no names, after the empty name of its index. */
static bool is_numbered_header(const struct table *table, const struct row *row) {
    size_t labels = 0;
    while (labels < row->count && ((!labels && !*table_cell(table, row, 0)) ||
                                   !strncmp(table_cell(table, row, labels), "Unnamed: 0", 10)))
        labels++;
    int64_t number;
    for (size_t i = labels; i < row->count; i++)
        if (!cell_is_digits(table_cell(table, row, i), &number) || (size_t)number != i - labels)
            return false;
    const struct row *next = row + 1;
    if (!labels || labels == row->count || next == table->rows + table->count)
        return false;
    const char *label = table_cell(table, next, 0);
    return cell_is_digits(label, &number) || (*label && cell_kind(label) != CELL_NUMBER);
}

static bool is_names(const struct table *table, const struct row *row) {
    struct census census = census_of(table, row);
    return (census.of_kind[CELL_NAME] && !census.of_kind[CELL_NUMBER]) ||
           is_numbered_header(table, row);
}

/* The next row that has any text, or NULL. */
static const struct row *next_filled(const struct table *table, const struct row *row) {
    while (++row < table->rows + table->count)
        if (census_of(table, row).filled)
            return row;
    return NULL;
}

/* A title starts with a name, and cannot be a row of the table below it. */
static bool is_title(const struct table *table, const struct row *row, const struct row *last) {
    struct census census = census_of(table, row);
    const struct row *next = next_filled(table, row);
    if (!next || cell_kind(table_cell(table, row, census.first)) != CELL_NAME)
        return false;
    if (is_names(table, next))
        return next != row + 1 || census.filled < census_of(table, next).filled ||
               row->count != last->count || is_title(table, next, last);
    bool stands_apart = census.filled == 1 && !census.first && last->count > 1 && next != row + 1;
    return stands_apart || (row->count != last->count && !is_names(table, row));
}

/* Returns the index of the first row that is neither a title nor empty above one. */
static size_t skip_titles(struct table *table) {
    const struct row *last = &table->rows[table->count - 1], *row = table->rows;
    for (bool has_title = false; row < last; row++) {
        bool is_empty = !census_of(table, row).filled;
        const struct row *next = is_empty ? next_filled(table, row) : NULL;
        bool is_above_text = next && (is_names(table, next) || is_title(table, next, last));
        bool is_top_margin = (is_blank(table, row) || has_title) && last->count > 1;
        if (is_empty && (is_above_text || is_top_margin))
            continue;
        if (is_empty || !is_title(table, row, last))
            break;
        table_report_skipped(table, row, "a title or header");
        has_title = true;
    }
    return (size_t)(row - table->rows);
}

bool table_numbers_may_be_names(const int64_t *numbers, size_t count) {
    bool are_counting = true, are_years = count > 1;
    for (size_t i = 0; i < count; i++) {
        are_counting &= numbers[i] == (int64_t)i;
        are_years &= numbers[i] >= FIRST_YEAR && numbers[i] <= LAST_YEAR &&
                     (!i || numbers[i] > numbers[i - 1]);
    }
    return are_counting || are_years;
}

/* Whether the first row is above three or more numbers, each with a decimal mark or exponent. */
static bool are_fractions_below(const struct table *table, const struct row *first) {
    size_t fractions = 0;
    for (const struct row *row = first + 1; row < table->rows + table->count; row++) {
        for (size_t i = 0; i < row->count; i++) {
            const char *cell = table_cell(table, row, i);
            if (strpbrk(cell, ".,eE"))
                fractions++;
            else if (strpbrk(cell, "0123456789"))
                return false;
        }
    }
    return fractions > 2;
}

/* Differing whole numbers above fractions, such as wavelengths or doses, may be names too. */
static bool may_be_numeric_names(const struct table *table, const struct row *row) {
    int64_t *numbers = calloc(row->count + 1, sizeof *numbers);
    bool are_digits = numbers && row->count, are_different = row->count > 1;
    for (size_t i = 0; are_digits && i < row->count; i++) {
        are_digits = cell_is_digits(table_cell(table, row, i), &numbers[i]);
        are_different &= !i || numbers[i] != numbers[i - 1];
    }
    bool may_be = are_digits && (table_numbers_may_be_names(numbers, row->count) ||
                                 (are_different && are_fractions_below(table, row)));
    free(numbers);
    return may_be;
}

static cls_status find_header(struct table *table, size_t *first) {
    const struct row *row = &table->rows[*first];
    bool is_alone = *first + 1 == table->count;
    if (table_options.header == HEADER_YES || (!is_alone && is_names(table, row))) {
        table_report_skipped(table, row, "a title or header");
        table->header = *row;
        ++*first;
    } else if (!is_alone && may_be_numeric_names(table, row)) {
        return fail(CLS_E_INVALID,
                    "line %zu may hold data or the names of the columns; pass --header no for "
                    "data, or --header yes for names",
                    row->line);
    }
    return CLS_OK;
}

cls_status table_find_data(struct table *table) {
    drop_comments(table);
    size_t first = 0, kept = 0;
    bool is_told = table_options.header != HEADER_UNKNOWN;
    if (table->count && !is_told)
        first = skip_titles(table);
    while (table_options.header == HEADER_YES && first < table->count &&
           is_blank(table, &table->rows[first]))
        first++;
    if (first < table->count && table_options.header != HEADER_NO && find_header(table, &first))
        return thread_error()->code;
    /* In a single column, a blank line is how a spreadsheet writes a missing value. */
    bool is_one_column = table->count && table->rows[table->count - 1].count == 1;
    for (struct row *row = table->rows + first; row < table->rows + table->count; row++) {
        bool is_top_margin = !kept && !table->header.count;
        if (is_blank(table, row) && is_one_column && !is_top_margin)
            row->count = 1;
        if (row->count)
            table->rows[kept++] = *row;
        else
            table_report_skipped(table, row, "which is empty");
    }
    table->count = kept;
    return CLS_OK;
}
