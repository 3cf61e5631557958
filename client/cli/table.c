/* CSV, TSV and whitespace tables. What is not data is skipped aloud, and nothing is filled in. */
#include "table.h"

#include <string.h>

#define MAX_REPORTED_LINES 5

char table_decimal_mark;

void table_set_decimal_mark(const char *word) {
    if (strcmp(word, "point") != 0 && strcmp(word, "comma") != 0)
        cli_usage_error("--decimal takes point or comma, not \"%s\"", word);
    table_decimal_mark = *word == 'p' ? '.' : ',';
}

struct table {
    const char *path;
    struct cells cells;
    struct row *rows; /* all of them at first, then only those with data */
    size_t count;
    struct row header;   /* with `count` 0 if there is none */
    size_t first, width; /* the columns that are read */
    size_t skipped;
};

static const char *first_cell(const struct table *table, const struct row *row) {
    return table->cells.text.data + row->start;
}

static const char *next_cell(const char *cell) {
    return cell + strlen(cell) + 1;
}

static const char *cell_at(const struct table *table, const struct row *row, size_t column) {
    const char *cell = first_cell(table, row);
    for (size_t i = 0; i < column && column < row->count; i++)
        cell = next_cell(cell);
    return column < row->count ? cell : "";
}

struct census {
    size_t filled, values;
    size_t first, end; /* the columns from the first filled cell to the last */
};

static struct census census_of(const struct table *table, const struct row *row) {
    struct census census = {0};
    const char *cell = first_cell(table, row);
    for (size_t i = 0; i < row->count; i++, cell = next_cell(cell)) {
        if (!*cell)
            continue;
        census.first = census.filled++ ? census.first : i;
        census.end = i + 1;
        census.values += cell_is_value(cell);
    }
    return census;
}

static void report_skipped(struct table *table, const struct row *row, const char *what) {
    if (++table->skipped > MAX_REPORTED_LINES)
        return;
    struct buffer text = {0};
    const char *cell = first_cell(table, row);
    for (size_t i = 0; i < GREATER(row->count, 1) && text.size < 60; i++, cell = next_cell(cell))
        if (*cell)
            buffer_printf(&text, "%s%.60s", text.size ? " " : ": ", cell);
    cli_note("%s: skipped line %zu, %s%s", table->path, row->line, what, buffer_text(&text));
    buffer_release(&text);
}

/* Before the data, a row of text is a title or a header. One that has values too is a title only if
 * it starts with text and is not as wide as the data: otherwise it may be data with a mistake. */
static bool is_heading(const struct table *table, const struct row *row, size_t data_width) {
    struct census census = census_of(table, row);
    if (!census.filled)
        return false;
    return !census.values || (data_width && census.filled != data_width &&
                              !cell_is_value(cell_at(table, row, census.first)));
}

/* A line of just "" is how a missing value in a single column is written, so that is data. */
static bool is_empty(const struct table *table, const struct row *row) {
    return row->count != 1 && !census_of(table, row).filled;
}

static void keep_data_rows(struct table *table) {
    size_t kept = 0, data_width = 0;
    while (table->count && !*first_cell(table, &table->rows[table->count - 1]) &&
           is_empty(table, &table->rows[table->count - 1]))
        table->count--;
    for (size_t i = table->count; i-- && !data_width;) {
        struct census census = census_of(table, &table->rows[i]);
        data_width = census.values == census.filled ? census.filled : 0;
    }
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        if (!row->count && *first_cell(table, row)) {
            report_skipped(table, row, "a comment");
        } else if (is_empty(table, row)) {
            report_skipped(table, row, "which is empty");
        } else if (!kept && data_width && is_heading(table, row, data_width)) {
            report_skipped(table, row, "a title or header");
            table->header = *row;
        } else if (kept || !is_heading(table, row, 0) || row + 1 == table->rows + table->count) {
            table->rows[kept++] = *row;
        }
    }
    if (table->skipped > MAX_REPORTED_LINES)
        cli_note("%s: skipped %zu more such lines", table->path,
                 table->skipped - MAX_REPORTED_LINES);
    table->count = kept;
}

/* Columns at the edges that are empty throughout are a margin, unless the header names them. */
static cls_status find_columns(struct table *table) {
    struct census names = census_of(table, &table->header);
    size_t first = SIZE_MAX, end = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct census census = census_of(table, &table->rows[i]);
        first = LESSER(first, census.first);
        end = GREATER(end, GREATER(census.end, 1));
    }
    const struct row *top = &table->rows[0];
    if (table->header.count == top->count && names.first > first && names.end == end)
        return fail(CLS_E_INVALID,
                    "line %zu gives column %zu no name, so it may hold row numbers; remove the "
                    "column (pandas: index=False), or name it",
                    table->header.line, first + 1);
    if (table->header.count == top->count && names.filled > 1) {
        first = LESSER(first, names.first);
        end = GREATER(end, names.end);
    }
    table->first = first;
    table->width = end - first;
    if (first || end < top->count)
        cli_note("%s: skipped the empty columns at its edge", table->path);
    for (const struct row *row = top; row < top + table->count; row++)
        if (LESSER(row->count, end) != LESSER(top->count, end))
            return fail(CLS_E_INVALID, "line %zu has %zu cell%s, but line %zu has %zu%s", row->line,
                        row->count, row->count == 1 ? "" : "s", top->line, top->count,
                        table->cells.delimiter == ',' && end - first == 2
                            ? "; if the commas are decimal marks, pass --decimal comma"
                            : "; every row needs as many, so " RAGGED_ADVICE);
    return CLS_OK;
}

static cls_status find_decimal_mark(const struct table *table, char *mark) {
    const char *doubtful = NULL;
    size_t doubtful_line = 0;
    *mark = table_decimal_mark;
    for (const struct row *row = table->rows; row < table->rows + table->count && !*mark; row++) {
        const char *cell = first_cell(table, row);
        for (size_t i = 0; i < row->count && !*mark; i++, cell = next_cell(cell)) {
            char shown = cell_decimal_mark(cell);
            *mark = (char)(shown == '?' ? 0 : shown);
            /* Where commas could be delimiters but are not, 1.234 may mean a thousand. */
            if (shown == '?' && !doubtful && (strchr(cell, ',') || table->cells.delimiter == ';')) {
                doubtful = cell;
                doubtful_line = row->line;
            }
        }
    }
    if (!*mark && doubtful)
        return fail(CLS_E_INVALID,
                    "line %zu: the mark in \"%s\" may part thousands or start the decimals; pass "
                    "--decimal point or --decimal comma",
                    doubtful_line, doubtful);
    *mark = (char)(*mark ? *mark : '.');
    return CLS_OK;
}

/* "1,5" on each line is two columns, or one with decimal commas. Only a header or a 0 can tell. */
static cls_status question_commas(const struct table *table, cls_dtype dtype) {
    const struct row *telling = NULL;
    if (table->cells.delimiter != ',' || table->width != 2 || table_decimal_mark ||
        table->header.count == 2 || !strchr("fc", dtype_kind(dtype)))
        return CLS_OK;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const char *whole = first_cell(table, row), *decimals = cell_at(table, row, 1);
        if (whole[strspn(whole, "+-0123456789")] || decimals[strspn(decimals, "0123456789")])
            return CLS_OK;
        if (!telling && (table->header.count == 1 || (decimals[0] == '0' && decimals[1])))
            telling = row;
    }
    if (telling)
        return fail(
            CLS_E_INVALID,
            "line %zu: \"%s,%s\" may be one number or two; pass --decimal comma for one, or "
            "--decimal point for two",
            telling->line, first_cell(table, telling), cell_at(table, telling, 1));
    cli_note("%s: read as two columns; if its commas are decimal marks, pass --decimal comma",
             table->path);
    return CLS_OK;
}

static cls_status store_cells(const struct table *table, char mark, struct data *data) {
    char *element = data->bytes;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const char *cell = cell_at(table, row, table->first);
        for (size_t i = 0; i < table->width; i++, cell = next_cell(cell)) {
            if (!*cell)
                return fail(CLS_E_INVALID,
                            "line %zu, column %zu is empty; give it a value, such "
                            "as 0 or nan",
                            row->line, table->first + i + 1);
            cls_status status = cell_store(cell, mark, dtype_component(data->type.dtype), element);
            if (status == CLS_E_INVALID && !cell_is_value(cell))
                (void)fail(status, "%s; remove it, or start the line with # if it is not data",
                           cls_error());
            if (status)
                return error_prefix(thread_error(), "line %zu, column %zu", row->line,
                                    table->first + i + 1);
            element += dtype_size(data->type.dtype);
        }
    }
    return CLS_OK;
}

static cls_status parse(struct table *table, char *text, cls_dtype dtype, struct data *data) {
    char mark;
    if (cells_split(&table->cells, text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3)))
        return thread_error()->code;
    table->rows = (struct row *)(void *)table->cells.rows.data;
    table->count = table->cells.rows.size / sizeof *table->rows;
    keep_data_rows(table);
    if (!table->count)
        return fail(CLS_E_INVALID, "it has no row of numbers");
    if (find_columns(table) || find_decimal_mark(table, &mark) || question_commas(table, dtype))
        return thread_error()->code;
    bool is_list = table->count == 1 || table->width == 1;
    uint64_t shape[] = {is_list ? table->count * table->width : table->count, table->width};
    cls_status status = data_init(data, dtype, is_list ? 1 : 2, shape);
    return status ? status : store_cells(table, mark, data);
}

cls_status table_read(FILE *in, const char *path, cls_dtype dtype, struct data *data) {
    if (!dtype_size(dtype) || dtype_kind(dtype) == 'V')
        return fail(CLS_E_TYPE, "a table holds numbers, and this needs a .npy file");
    struct buffer text = {0};
    struct table table = {.path = path};
    for (char *room; text.size <= MAX_TABLE_BYTES && !feof(in) && !ferror(in) &&
                     (room = buffer_reserve(&text, MIB));)
        text.size += fread(room, 1, MIB, in);
    size_t readable = strlen(buffer_text(&text));
    cls_status status =
        text.failed                   ? fail_no_memory()
        : text.size > MAX_TABLE_BYTES ? fail(CLS_E_LIMIT, "a table must be under 4 GiB; use .npy")
        : readable < text.size
            ? fail(CLS_E_INVALID, "it has a NUL at byte %zu; save it as CSV in UTF-8", readable)
            : parse(&table, text.data, dtype, data);
    cells_release(&table.cells);
    buffer_release(&text);
    return status;
}

cls_status table_write(FILE *out, const char *path, const struct data *data) {
    const struct array_type *type = &data->type;
    const char *extension = strrchr(path, '.');
    int delimiter = !strcasecmp(extension, ".csv")   ? ','
                    : !strcasecmp(extension, ".tsv") ? '\t'
                                                     : ' ';
    if (type->ndim > 2 || strchr("cV", dtype_kind(type->dtype)))
        return fail(CLS_E_TYPE,
                    "a table holds real numbers in up to 2 dimensions, not %s; use .npy",
                    array_type_name(type).text);
    uint64_t width = type->ndim == 2 ? type->shape[1] : 1;
    for (uint64_t i = 0; i < type->count; i++) {
        literal_print_element(out, type->dtype, data->bytes + i * dtype_size(type->dtype));
        fputc((i + 1) % width ? delimiter : '\n', out);
    }
    return CLS_OK;
}
