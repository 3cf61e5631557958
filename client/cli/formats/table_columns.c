/* Chooses a table's columns: those that --columns names, or all but row labels and margins. */
#include "table.h"
#include "table_options.h"

#include <stdlib.h>
#include <string.h>

static cls_status check_row_lengths(const struct table *table) {
    const struct row *top = &table->rows[0];
    for (const struct row *row = top; row < top + table->count; row++) {
        if (row->count == top->count)
            continue;
        bool may_be_decimals = table->delimiter == ',' && row->count + top->count == 3;
        return fail(CLS_E_INVALID, "line %zu has %zu cell%s, but line %zu has %zu; %s", row->line,
                    row->count, row->count == 1 ? "" : "s", top->line, top->count,
                    may_be_decimals ? "if the commas are decimal marks, pass --decimal comma"
                                    : "every row needs as many, so " RAGGED_ADVICE);
    }
    return CLS_OK;
}

/* "" if it has none. R leaves the column of row names out of its header. */
static const char *name_of(const struct table *table, size_t column) {
    size_t unnamed = table->header.count + 1 == table->rows[0].count && table->rows[0].has_row_name;
    bool fits = table->header.count + unnamed >= table->rows[0].count;
    return fits && column >= unnamed ? table_cell(table, &table->header, column - unnamed) : "";
}

/* A name, a number from 1, or a range whose end may be left out. */
static cls_status parse_columns(const struct table *table, const char *item, size_t *first,
                                size_t *last) {
    size_t count = table->rows[0].count, matches = 0;
    char *end;
    *first = *last = strtoull(item, &end, 10);
    if (*end == '-' && end[1])
        *last = strtoull(end + 1, &end, 10);
    else if (*end == '-' && end++)
        *last = count;
    if (*item >= '0' && *item <= '9' && !*end) {
        if (*first >= 1 && *first <= *last && *last <= count)
            return CLS_OK;
        return fail(CLS_E_INVALID, "--columns %s: its columns are 1 to %zu", item, count);
    }
    for (size_t i = 0; *item && i < count; i++)
        if (!strcmp(name_of(table, i), item) && ++matches)
            *first = *last = i + 1;
    if (matches == 1)
        return CLS_OK;
    return fail(CLS_E_INVALID, "--columns: %s column is named \"%s\"",
                matches ? "more than one" : "no", item);
}

static cls_status choose_listed(const struct table *table, struct buffer *chosen) {
    char *list = strdup(table_options.columns), *rest = list;
    cls_status status = list ? CLS_OK : fail_no_memory();
    for (const char *item; !status && (item = strsep(&rest, ","));) {
        size_t first, last;
        status = parse_columns(table, item, &first, &last);
        for (size_t column = first - 1; !status && column < last; column++)
            buffer_append(chosen, &column, sizeof column);
    }
    free(list);
    return status;
}

static bool is_empty(const struct table *table, size_t column) {
    for (size_t i = 0; i < table->count; i++)
        if (*table_cell(table, &table->rows[i], column))
            return false;
    return true;
}

static bool counts_from(const struct table *table, size_t column, int64_t start) {
    int64_t number;
    for (size_t i = 0; i < table->count; i++)
        if (!cell_is_digits(table_cell(table, &table->rows[i], column), &number) ||
            number != start + (int64_t)i)
            return false;
    return true;
}

static bool has_fractions(const struct table *table, size_t column) {
    for (size_t i = 0; i < table->count; i++) {
        const char *cell = table_cell(table, &table->rows[i], column);
        if (strpbrk(cell, ".,") && cell_kind(cell) == CELL_NUMBER)
            return true;
    }
    return false;
}

static bool has_names(const struct table *table) {
    return table->header.count >= table->rows[0].count &&
           *name_of(table, table->rows[0].count - 1) + *name_of(table, 1);
}

/* pandas and R give the column of row labels no name, and pandas names it when it reads it back. */
static bool is_row_labels(const struct table *table, size_t column) {
    const struct row *top = &table->rows[0];
    const char *name = name_of(table, column);
    if (!column && top->has_row_name && !*name)
        return table->header.count || counts_from(table, 0, 1);
    bool is_unnamed = (!column && !*name && has_names(table)) || !strncmp(name, "Unnamed: 0", 10);
    return is_unnamed && !has_fractions(table, column);
}

/* Why the first column that is left could be row labels all the same, or NULL. */
static const char *doubt_about(const struct table *table, size_t column, bool follows_labels) {
    static const char *const index_names[] = {"index", "level_0", "...1", "#"};
    const struct row *top = &table->rows[0];
    const char *name = name_of(table, column);
    bool counts_rows = counts_from(table, column, 0) || counts_from(table, column, 1);
    for (size_t i = 0; i < COUNT_OF(index_names); i++)
        if (!strcasecmp(name, index_names[i]) && (counts_rows || i < 2))
            return "has the name of an index";
    if (follows_labels && counts_rows && !strcmp(name, "X"))
        return "has the name of an index";
    if (!strncmp(name, "Unnamed: 0", 10) || (!*name && has_names(table)))
        return "has no name";
    if (*name)
        return NULL;
    bool lacks_one_name = table->header.count && table->header.count + 1 == top->count;
    if (lacks_one_name && (counts_rows || (top->count > 2 && !has_fractions(table, column))))
        return "may have no name";
    /* A single row that starts with 0 looks like an index only beside fractions. */
    bool is_telling = table->count > 1;
    for (size_t i = column + 1; table->count == 1 && i < top->count; i++)
        if (!(is_telling = has_fractions(table, i)))
            break;
    if (is_telling && counts_from(table, column, 0))
        return "counts the rows";
    return NULL;
}

static cls_status choose_unaided(const struct table *table, struct buffer *chosen) {
    size_t first = 0, end = table->rows[0].count;
    bool is_named = false;
    for (size_t i = 0; i < end; i++)
        is_named |= *name_of(table, i) != '\0';
    while (is_named && end > 1 && !*name_of(table, end - 1) && is_empty(table, end - 1))
        end--;
    while (is_named && first + 1 < end && !*name_of(table, first) && is_empty(table, first))
        first++;
    if (first || end < table->rows[0].count)
        cli_note("%s: skipped the empty columns at its edge", table->path);
    if (!is_named && end > 1 && is_empty(table, end - 1) && table_options.missing != MISSING_NAN)
        return fail(
            CLS_E_INVALID,
            "line %zu and all others end in an empty cell; pass --columns 1-%zu if that is no "
            "column, or --missing nan",
            table->rows[0].line, end - 1);
    size_t margin = first;
    for (; first + 1 < end && is_row_labels(table, first); first++)
        cli_note("%s: skipped column %zu, which labels the rows", table->path, first + 1);
    const char *doubt = first + 1 < end ? doubt_about(table, first, first > margin) : NULL;
    if (doubt)
        return fail(CLS_E_INVALID,
                    "line %zu: column %zu %s, so it may be row labels; pass --columns %zu- to "
                    "leave it out, or --columns %zu- to read it",
                    table->header.count ? table->header.line : table->rows[0].line, first + 1,
                    doubt, first + 2, first + 1);
    for (size_t column = first; column < end; column++)
        buffer_append(chosen, &column, sizeof column);
    return CLS_OK;
}

cls_status table_find_columns(struct table *table) {
    struct buffer chosen = {0};
    cls_status status = check_row_lengths(table);
    if (!status && table_options.columns)
        status = choose_listed(table, &chosen);
    else if (!status)
        status = choose_unaided(table, &chosen);
    table->columns = (size_t *)(void *)chosen.data;
    table->width = chosen.size / sizeof *table->columns;
    return chosen.failed ? fail_no_memory() : status;
}
