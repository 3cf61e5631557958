/* The parts of reading a table: its text becomes rows of cells, and the cells become numbers. */
#pragma once

#include "data.h"
#include "protocol/bounds.h"

#define MAX_TABLE_BYTES (4096 * MIB - 1)

struct row {
    size_t line;
    size_t start; /* of its first cell in `text`; each cell ends in a NUL */
    size_t count; /* 0 for a comment, whose text is there all the same */
};

struct cells {
    struct buffer text;
    struct buffer rows; /* of struct row */
    char delimiter;     /* ' ' for any run of blanks */
};

/* In table_cells.c. `text` may be changed. Release the cells whether or not this succeeds. */
cls_status cells_split(struct cells *cells, char *text);
void cells_release(struct cells *cells);

/* In table_number.c. */
/* Whether the cell was meant as a value, even if it is a bad or a missing one. */
bool cell_is_value(const char *cell);
/* '.' or ',' if the cell shows which is the decimal mark; '?' for one like 1,234; else 0. */
char cell_decimal_mark(const char *cell);
cls_status cell_store(const char *cell, char decimal_mark, cls_dtype dtype, void *element);
