/* Finds a table's delimiter, and has libcsv split its text into cells. */
#include "table.h"
#include "table_options.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define LINES_TO_SAMPLE 1000
#define MAX_REPORTED_LINES 5
/* In order of precedence, since a comma may be a decimal mark and a blank may be padding. */
#define DELIMITERS "\t;| ,"

static size_t line_size(const char *line) {
    return strcspn(line, "\r\n");
}

static char *next_line(char *line) {
    line += line_size(line);
    return line + (!strncmp(line, "\r\n", 2) ? 2 : *line != '\0');
}

/* Such as Markdown puts under a header. */
static bool is_ruler(const char *line) {
    size_t size = line_size(line);
    return strspn(line, "-=|:+ ") == size && size > 3 &&
           (memmem(line, size, "----", 4) || memmem(line, size, "====", 4) ||
            (*line == '|' && memmem(line, size, "---", 3)));
}

/* A spreadsheet's #N/A and #DIV/0! are values that have gone wrong. */
static bool is_comment(const char *line) {
    line += strspn(line, " \t\"");
    bool names_a_column =
        *line == '#' && line[1] && strchr(",;", line[1]) && isalpha((unsigned char)line[2]);
    if (names_a_column)
        return false;
    if (*line == '#')
        return !cell_is_value(line);
    bool is_excel_delimiter = !strncmp(line, "sep=", 4) && line_size(line) <= 6;
    return *line == '%' || !strncmp(line, "//", 2) || !strncmp(line, "```", 3) ||
           is_excel_delimiter;
}

/* The size of a line, without the comment that may follow its values. */
static size_t content_size(const char *line) {
    size_t size = line_size(line);
    const char *mark = memchr(line, '#', size);
    if (!mark || mark == line || !isblank((unsigned char)mark[-1]) || cell_is_value(mark) ||
        memchr(line, '"', (size_t)(mark - line)) || !cell_is_value(line + strspn(line, " \t")))
        return size;
    while (mark > line && isblank((unsigned char)mark[-1]))
        mark--;
    return (size_t)(mark - line);
}
/* Sets a bit for each of DELIMITERS that stands between two cells of the line. */
static unsigned delimiters_in(const char *line) {
    unsigned found = 0;
    bool quoted = false;
    line += strspn(line, " \t");
    for (const char *at = line, *end = line + content_size(line); at < end; at++) {
        const char *which = strchr(DELIMITERS, *at), *after = at + strspn(at, " \t");
        quoted ^= *at == '"';
        bool is_padding = isblank((unsigned char)*at) &&
                          (after >= end || strchr(",;|", *after) || strchr(",;| ", at[-1]));
        if (which && !quoted && !is_padding)
            found |= 1U << (which - DELIMITERS);
    }
    return found;
}

/* Only lines of values have a say, since titles and headers hold anything. Each has one vote. */
static char find_delimiter(char *text) {
    size_t votes[2][sizeof DELIMITERS] = {0}, lines = 0;
    for (char *line = text; *line && lines < LINES_TO_SAMPLE; line = next_line(line)) {
        unsigned found = is_comment(line) ? 0 : delimiters_in(line);
        bool has_values = cell_is_value(line + strspn(line, DELIMITERS "\""));
        if (table_options.decimal_mark == ',' && !memchr(line, '"', line_size(line)))
            found &= ~(1U << (strchr(DELIMITERS, ',') - DELIMITERS));
        if (found)
            votes[!has_values][__builtin_ctz(found)]++;
        lines += has_values;
    }
    const size_t *counted = votes[!lines];
    size_t best = 0;
    for (size_t i = 1; DELIMITERS[i]; i++)
        best = counted[i] > counted[best] ? i : best;
    if (counted[best])
        return DELIMITERS[best];
    /* One column, in which a title with blanks stays one cell; or all others are empty. */
    if (votes[1][0])
        return '\t';
    return table_options.decimal_mark == ',' ? ';' : ',';
}

struct splitter {
    struct table *table;
    struct row row;
    bool ended;
};

static void add_cell(struct table *table, const char *cell, size_t size) {
    buffer_append(&table->starts, &table->text.size, sizeof(size_t));
    buffer_append(&table->text, cell, size);
    buffer_append(&table->text, "", 1);
}

static void on_cell(void *bytes, size_t size, void *argument) {
    struct splitter *splitter = argument;
    const char *cell = bytes;
    for (; size && isblank((unsigned char)*cell); size--)
        cell++;
    while (size && isblank((unsigned char)cell[size - 1]))
        size--;
    if (!size && splitter->table->delimiter == ' ')
        return;
    add_cell(splitter->table, cell, size);
    splitter->row.count++;
}

static void on_row(int terminator, void *argument) {
    ((struct splitter *)argument)->ended = true;
}

/* libcsv must not skip a blank that is the delimiter; on_cell trims the others. */
static int is_never_space(unsigned char byte) {
    return 0;
}

static bool feed(struct csv_parser *parser, struct splitter *splitter, char *line) {
    size_t size = content_size(line);
    for (size_t i = 0; i < size && splitter->table->delimiter == ' '; i++)
        line[i] = (char)(line[i] == '\t' ? ' ' : line[i]);
    return csv_parse(parser, line, size, on_cell, on_row, splitter) == size &&
           csv_parse(parser, "\n", 1, on_cell, on_row, splitter) == 1;
}

static bool is_blank(const struct table *table, const char *line) {
    return strspn(line, table->delimiter == '\t' ? " " : " \t") >= line_size(line);
}

static bool has_row_name(const struct table *table, const char *line) {
    const char *end = line + line_size(line);
    const char *close = *line == '"' ? memchr(line + 1, '"', (size_t)(end - line - 1)) : NULL;
    bool is_quoted_for_its_comma = close && memchr(line, ',', (size_t)(close - line));
    return close && !is_quoted_for_its_comma && close[1] == table->delimiter &&
           !memchr(close + 1, '"', (size_t)(end - close - 1));
}

cls_status table_split(struct table *table, char *text, size_t number) {
    struct csv_parser parser;
    struct splitter splitter = {.table = table, .ended = true};
    struct buffer rows = {0};
    table->delimiter = find_delimiter(text);
    bool fed = !csv_init(&parser, CSV_REPALL_NL), is_below_values = false;
    csv_set_delim(&parser, (unsigned char)table->delimiter);
    if (table->delimiter == ' ' || table->delimiter == '\t')
        csv_set_space_func(&parser, is_never_space);
    for (char *line = text; *line && fed; line = next_line(line), number++) {
        bool starts_row = splitter.ended;
        if (starts_row)
            splitter.row = (struct row){.line = number,
                                        .first = table->starts.size / sizeof(size_t),
                                        .has_row_name = has_row_name(table, line)};
        if (starts_row && (is_comment(line) || (!is_below_values && is_ruler(line)))) {
            add_cell(table, line, line_size(line));
        } else if (!starts_row || !is_blank(table, line)) {
            is_below_values = is_below_values || cell_is_value(line + strspn(line, DELIMITERS));
            splitter.ended = false;
            fed = feed(&parser, &splitter, line);
        }
        if (splitter.ended && splitter.row.first == table->starts.size / sizeof(size_t))
            add_cell(table, "", 0);
        if (splitter.ended)
            buffer_append(&rows, &splitter.row, sizeof splitter.row);
    }
    csv_free(&parser);
    table->rows = (struct row *)(void *)rows.data;
    table->count = rows.size / sizeof *table->rows;
    if (!fed || table->text.failed || table->starts.failed || rows.failed)
        return fail_no_memory();
    if (!splitter.ended)
        return fail(CLS_E_INVALID, "line %zu opens a quote that never closes", splitter.row.line);
    return CLS_OK;
}

void table_release(struct table *table) {
    buffer_release(&table->text);
    buffer_release(&table->starts);
    free(table->rows);
    free(table->columns);
}

const char *table_cell(const struct table *table, const struct row *row, size_t column) {
    const size_t *starts = (const void *)table->starts.data;
    bool exists = row->line && column < GREATER(row->count, 1);
    return exists ? table->text.data + starts[row->first + column] : "";
}

void table_report_skipped(struct table *table, const struct row *row, const char *what) {
    if (++table->skipped > MAX_REPORTED_LINES)
        return;
    struct buffer text = {0};
    for (size_t i = 0; i < GREATER(row->count, 1) && text.size < 60; i++)
        if (*table_cell(table, row, i))
            buffer_printf(&text, "%s%.60s", text.size ? " " : ": ", table_cell(table, row, i));
    cli_note("%s: skipped line %zu, %s%s", table->path, row->line, what, buffer_text(&text));
    buffer_release(&text);
}

void table_report_rest(const struct table *table) {
    if (table->skipped > MAX_REPORTED_LINES)
        cli_note("%s: skipped %zu more such lines", table->path,
                 table->skipped - MAX_REPORTED_LINES);
}
