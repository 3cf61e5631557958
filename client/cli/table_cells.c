/* Finds a table's delimiter, and has libcsv split its text into cells. */
#include "table.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>

#define LINES_TO_SAMPLE 1000
/* In order of precedence, since a comma may be a decimal mark and a blank may be padding. */
#define DELIMITERS "\t;| ,"

static size_t line_size(const char *line) {
    return strcspn(line, "\r\n");
}

static char *next_line(char *line) {
    line += line_size(line);
    return line + (!strncmp(line, "\r\n", 2) ? 2 : *line != '\0');
}

/* A spreadsheet's #N/A and #DIV/0! are values that have gone wrong. */
static bool is_comment(const char *line) {
    line += strspn(line, " \t\"");
    if (*line == '#')
        return !cell_is_value(line);
    return *line == '%' || !strncmp(line, "//", 2) || !strncmp(line, "```", 3);
}

/* Sets a bit for each of DELIMITERS that stands between two cells of the line. */
static unsigned delimiters_in(const char *line) {
    unsigned found = 0;
    bool quoted = false;
    line += strspn(line, " \t");
    for (const char *at = line, *end = line + line_size(line); at < end; at++) {
        const char *which = strchr(DELIMITERS, *at), *after = at + strspn(at, " \t");
        quoted ^= *at == '"';
        bool is_padding = isblank((unsigned char)*at) &&
                          (after == end || strchr(",;|", *after) || strchr(",;| ", at[-1]));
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
        if (table_decimal_mark == ',' && !memchr(line, '"', line_size(line)))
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
    /* One column: a title with blanks in it must stay one cell. */
    return table_decimal_mark == ',' ? ';' : ',';
}

struct splitter {
    struct cells *cells;
    struct row row;
    bool ended;
};

static void on_cell(void *bytes, size_t size, void *argument) {
    struct splitter *splitter = argument;
    const char *cell = bytes;
    for (; size && isblank((unsigned char)*cell); size--)
        cell++;
    while (size && isblank((unsigned char)cell[size - 1]))
        size--;
    if (!size && splitter->cells->delimiter == ' ')
        return;
    buffer_append(&splitter->cells->text, cell, size);
    buffer_append(&splitter->cells->text, "", 1);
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
    size_t size = line_size(line);
    for (size_t i = 0; i < size && splitter->cells->delimiter == ' '; i++)
        line[i] = (char)(line[i] == '\t' ? ' ' : line[i]);
    return csv_parse(parser, line, size, on_cell, on_row, splitter) == size &&
           csv_parse(parser, "\n", 1, on_cell, on_row, splitter) == 1;
}

cls_status cells_split(struct cells *cells, char *text) {
    struct csv_parser parser;
    struct splitter splitter = {.cells = cells, .ended = true};
    *cells = (struct cells){.delimiter = find_delimiter(text)};
    bool fed = !csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)cells->delimiter);
    if (cells->delimiter == ' ' || cells->delimiter == '\t')
        csv_set_space_func(&parser, is_never_space);
    size_t number = 1;
    for (char *line = text; *line && fed; line = next_line(line), number++) {
        bool starts_row = splitter.ended;
        if (starts_row)
            splitter.row = (struct row){.line = number, .start = cells->text.size};
        if (starts_row && (is_comment(line) || strspn(line, " \t") >= line_size(line))) {
            buffer_append(&cells->text, line, is_comment(line) ? line_size(line) : 0);
            buffer_append(&cells->text, "", 1);
        } else {
            splitter.ended = false;
            fed = feed(&parser, &splitter, line);
        }
        if (splitter.ended && splitter.row.start == cells->text.size)
            buffer_append(&cells->text, "", 1);
        if (splitter.ended)
            buffer_append(&cells->rows, &splitter.row, sizeof splitter.row);
    }
    csv_free(&parser);
    if (!fed || cells->text.failed || cells->rows.failed)
        return fail_no_memory();
    return splitter.ended
               ? CLS_OK
               : fail(CLS_E_INVALID, "line %zu opens a quote that never closes", splitter.row.line);
}

void cells_release(struct cells *cells) {
    buffer_release(&cells->text);
    buffer_release(&cells->rows);
}
