/* Reads and writes tables. Reading has three steps: text becomes rows of cells, the header and the
 * columns are found, and the cells become numbers. */
#pragma once

#include "common/base/macros.h"
#include "data.h"

#define MAX_TABLE_BYTES (4096 * MIB - 1)
#define SHAPE_COMMENT "# shape: "

struct row {
    size_t line;
    size_t first;      /* the index of its first cell */
    size_t count;      /* 0 for a comment or a blank line, whose text is at `first` */
    bool has_row_name; /* only its first cell is in quotes, as R writes a row's name */
};

struct table {
    const char *path;
    struct buffer text;   /* the cells, each ended by a NUL */
    struct buffer starts; /* of size_t: where each cell is in `text` */
    char delimiter;       /* ' ' for any run of blanks */
    struct row *rows;     /* all of them at first, then only those with data */
    size_t count;
    struct row header; /* with `count` 0 if there is none */
    const char *shape; /* what follows SHAPE_COMMENT, or NULL */
    size_t *columns;   /* those that are read, from 0 */
    size_t width;
    size_t skipped;
};

/* Splits the text, whose first line has this number. `text` may be changed. Release the table
 * whether or not this succeeds. */
cls_status table_split(struct table *table, char *text, size_t line);
void table_release(struct table *table);
/* "" past the row's end. */
const char *table_cell(const struct table *table, const struct row *row, size_t column);
/* Tells the user of a row that is not read; of many, only the first few. */
void table_report_skipped(struct table *table, const struct row *row, const char *what);
void table_report_rest(const struct table *table);

/* Takes out comments, titles and the header, so that only rows of data stay. */
cls_status table_find_data(struct table *table);
/* Chooses the columns to read, and checks that every row has them. */
cls_status table_find_columns(struct table *table);
/* Whether these could be column names: 0, 1, 2 and so on, or years. */
bool table_numbers_may_be_names(const int64_t *numbers, size_t count);

enum cell_kind {
    CELL_EMPTY,
    CELL_NUMBER,   /* in digits */
    CELL_WORD,     /* nan, inf, true or false */
    CELL_MISSING,  /* NA, or a spreadsheet's error */
    CELL_DOUBTFUL, /* digits that make no number, as in <0.5, $1.50 or 2theta */
    CELL_NAME,
    CELL_KINDS
};

enum cell_kind cell_kind(const char *cell);
/* Whether the text starts with what was meant as a value, even a bad or a missing one. */
bool cell_is_value(const char *text);
bool cell_is_missing(const char *cell);
/* Whether the cell is only digits, and which number they make. */
bool cell_is_digits(const char *cell, int64_t *number);
/* '.' or ',' if the cell shows which is the decimal mark; '?' for one like 1,234; else 0. */
char cell_decimal_mark(const char *cell);
/* Whether the cell could be this piece of one number whose thousands are parted by blanks. */
bool cell_may_be_group(const char *cell, bool is_first, bool is_last);
/* The cell as a literal: with a decimal point, and without marks between groups of digits. */
cls_status cell_to_literal(const char *cell, char decimal_mark, char literal[MAX_LITERAL_BYTES]);

/* The formats take `path` for the notes that they print. */
cls_status table_read(FILE *in, const char *path, cls_dtype dtype, struct data *data);
cls_status table_write(FILE *out, const char *path, const struct data *data);
