/* Reads CSV, TSV and whitespace tables. What is not data is skipped aloud, and nothing is filled in
 * unless the user asks. */
#include "table.h"

#include "literal.h"
#include "table_options.h"

#include <inttypes.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *chosen_cell(const struct table *table, const struct row *row, size_t index) {
    return table_cell(table, row, table->columns[index]);
}

static cls_status find_decimal_mark(const struct table *table, char *mark) {
    const char *doubtful = NULL;
    size_t doubtful_line = 0;
    *mark = table_options.decimal_mark;
    for (const struct row *row = table->rows; row < table->rows + table->count && !*mark; row++) {
        for (size_t i = 0; i < table->width && !*mark; i++) {
            const char *cell = chosen_cell(table, row, i);
            char shown = cell_decimal_mark(cell);
            *mark = (char)(shown == '?' ? 0 : shown);
            /* Where commas could be delimiters but are not, 1.234 may mean a thousand. */
            if (shown == '?' && !doubtful && (strchr(cell, ',') || table->delimiter == ';')) {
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
    bool takes_fractions = !dtype || strchr("fc", dtype_kind(dtype));
    if (table->delimiter != ',' || table->rows[0].count != 2 || table_options.decimal_mark ||
        table->header.count == 2 || !takes_fractions)
        return CLS_OK;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const char *whole = table_cell(table, row, 0), *decimals = table_cell(table, row, 1);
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
            telling->line, table_cell(table, telling, 0), table_cell(table, telling, 1));
    if (dtype)
        cli_note("%s: read as two columns; if its commas are decimal marks, pass --decimal comma",
                 table->path);
    return CLS_OK;
}

/* "1 050" on each line is two columns, or one in groups of three digits. A header, a 0 or a decimal
 * comma suggests the second. */
static cls_status question_blanks(const struct table *table) {
    const struct row *telling = NULL;
    if (table->delimiter != ' ' || table->header.count > 1 || table_options.columns)
        return CLS_OK;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        for (size_t i = 0; i < row->count; i++) {
            const char *cell = table_cell(table, row, i);
            if (!cell_may_be_group(cell, i == 0, i + 1 == row->count))
                return CLS_OK;
            if (!telling && i && (table->header.count || *cell == '0' || strchr(cell, ',')))
                telling = row;
        }
    }
    if (!telling)
        return CLS_OK;
    return fail(CLS_E_INVALID,
                "line %zu: its blanks may part thousands or columns; remove them for one number, "
                "or pass --columns 1- for several",
                telling->line);
}

static void drop_incomplete_rows(struct table *table) {
    size_t kept = 0;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        bool is_complete = true;
        for (size_t i = 0; i < table->width; i++)
            is_complete &= !cell_is_missing(chosen_cell(table, row, i));
        if (is_complete)
            table->rows[kept++] = *row;
        else
            table_report_skipped(table, row, "which lacks a value");
    }
    table->count = kept;
}

/* Says where the cell is, and which options could settle it. */
static cls_status refuse_cell(const struct table *table, const struct row *row, size_t index) {
    const char *cell = chosen_cell(table, row, index);
    size_t column = table->columns[index] + 1;
    struct error cause = *thread_error(); /* cell_kind tries the cell again */
    enum cell_kind kind = cell_kind(cell);
    struct buffer advice = {0};
    if (cell_is_missing(cell) && !table_options.missing)
        buffer_printf(&advice, "; give it a value, or pass --missing nan or --missing skip");
    else if (kind == CELL_NAME || kind == CELL_DOUBTFUL)
        buffer_printf(&advice, "; remove it, or start the line with # if it is not data");
    if (advice.size && table->width > 1)
        buffer_printf(&advice, "; --columns chooses columns");
    if (advice.size && row == table->rows && !table->header.count)
        buffer_printf(&advice, "; --header yes takes this line for names");
    else if (advice.size && row == table->rows)
        buffer_printf(&advice, "; --skip %zu --header no starts after this line", row->line);
    if (*cell || table_options.missing)
        (void)fail(cause.code, "line %zu, column %zu: %s%s", row->line, column, cause.text,
                   buffer_text(&advice));
    else
        (void)fail(CLS_E_INVALID, "line %zu, column %zu is empty%s", row->line, column,
                   buffer_text(&advice));
    buffer_release(&advice);
    return thread_error()->code;
}

/* Passes each cell to `guess`, or with a NULL `guess` stores it in `data`. */
static cls_status read_cells(const struct table *table, char mark, struct dtype_guess *guess,
                             struct data *data) {
    char literal[MAX_LITERAL_BYTES], *element = data->bytes;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        for (size_t i = 0; i < table->width; i++) {
            const char *cell = chosen_cell(table, row, i);
            if (table_options.missing == MISSING_NAN && cell_is_missing(cell))
                cell = "nan";
            if (cell_to_literal(cell, mark, literal))
                return refuse_cell(table, row, i);
            cls_status status = guess ? dtype_guess_add(guess, literal)
                                      : literal_store(literal, data->type.dtype, element);
            if (status == CLS_E_INVALID)
                (void)fail(status, "\"%.60s\" is not a number", cell);
            if (status)
                return refuse_cell(table, row, i);
            if (!guess)
                element += dtype_size(data->type.dtype);
        }
    }
    return CLS_OK;
}

/* One row or one column is a list, unless a comment gives this very shape. */
static size_t find_shape(const struct table *table, uint64_t shape[CLS_MAX_DIMS]) {
    size_t ndim = table->shape ? shape_parse(table->shape, shape) : 0;
    if (ndim == 2 && shape[0] == table->count && shape[1] == table->width)
        return 2;
    bool is_list = table->count == 1 || table->width == 1;
    shape[0] = is_list ? table->count * table->width : table->count;
    shape[1] = table->width;
    return is_list ? 1 : 2;
}

static cls_status read_empty(const struct table *table, cls_dtype dtype, struct data *data) {
    uint64_t shape[CLS_MAX_DIMS];
    size_t ndim = table->shape ? shape_parse(table->shape, shape) : 0;
    if (ndim && (!shape[0] || !shape[ndim - 1]))
        return data_init(data, dtype ? dtype : CLS_FLOAT64, ndim, shape);
    return fail(CLS_E_INVALID, "it has no row of numbers");
}

static cls_status read_rows(struct table *table, cls_dtype dtype, struct data *data) {
    char mark;
    if (table_find_data(table))
        return thread_error()->code;
    if (table->count &&
        (question_commas(table, dtype) || question_blanks(table) || table_find_columns(table)))
        return thread_error()->code;
    if (table_options.missing == MISSING_SKIP)
        drop_incomplete_rows(table);
    table_report_rest(table);
    if (!table->count)
        return read_empty(table, dtype, data);
    struct dtype_guess guess = {0};
    if (find_decimal_mark(table, &mark) || (!dtype && read_cells(table, mark, &guess, data)))
        return thread_error()->code;
    uint64_t shape[CLS_MAX_DIMS];
    size_t ndim = find_shape(table, shape);
    cls_status status = data_init(data, dtype ? dtype : dtype_guess_result(&guess), ndim, shape);
    return status ? status : read_cells(table, mark, NULL, data);
}

/* As clserve prints an array. A header such as "[mm],[s]" is not one. */
static bool is_nested_list(const char *text) {
    const char *inside = text + strspn(text, "[ \t\r\n");
    return text[strspn(text, " \t\r\n")] == '[' && (*inside == ']' || cell_is_value(inside));
}

static cls_status read_text(char *text, const char *path, cls_dtype dtype, struct data *data) {
    if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    size_t line = 1;
    for (; line <= table_options.skip && *text; line++) {
        text += strcspn(text, "\r\n");
        text += strncmp(text, "\r\n", 2) ? *text != '\0' : 2;
    }
    if (is_nested_list(text))
        return literal_parse(text, dtype, data);
    table_options.used = true;
    struct table table = {.path = path};
    cls_status status = table_split(&table, text, line);
    if (!status)
        status = read_rows(&table, dtype, data);
    table_release(&table);
    return status;
}

cls_status table_read(FILE *in, const char *path, cls_dtype dtype, struct data *data) {
    if (dtype && (!dtype_size(dtype) || dtype_kind(dtype) == 'V'))
        return fail(CLS_E_TYPE, "a table holds numbers, and this needs a .npy file");
    struct buffer text = {0};
    for (char *room; text.size <= MAX_TABLE_BYTES && !feof(in) && !ferror(in) &&
                     (room = buffer_reserve(&text, MIB));)
        text.size += fread(room, 1, MIB, in);
    size_t readable = strlen(buffer_text(&text));
    cls_status status;
    if (text.failed)
        status = fail_no_memory();
    else if (text.size > MAX_TABLE_BYTES)
        status = fail(CLS_E_LIMIT, "a table must be under 4 GiB; use .npy");
    else if (readable < text.size)
        status = fail(CLS_E_INVALID, "it has a NUL at byte %zu; save it as CSV in UTF-8", readable);
    else
        status = read_text(text.data, path, dtype, data);
    buffer_release(&text);
    return status;
}
