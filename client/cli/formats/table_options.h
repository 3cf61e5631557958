/* The command-line options that say how to read a table. */
#pragma once

#include "data.h"

extern struct table_options {
    char decimal_mark; /* '.' or ','; 0 to tell from each table */
    enum { HEADER_UNKNOWN, HEADER_YES, HEADER_NO } header;
    enum { MISSING_REFUSED, MISSING_NAN, MISSING_SKIP } missing;
    size_t skip;
    const char *columns;
    const char *given; /* the name of one option that was */
    bool used;         /* a table has been read */
} table_options;

enum { OPTION_DECIMAL = 900, OPTION_HEADER, OPTION_SKIP, OPTION_COLUMNS, OPTION_MISSING };
/* For a command's list of struct option, and for its usage. */
#define TABLE_OPTIONS                                                                              \
    {"decimal", required_argument, NULL, OPTION_DECIMAL},                                          \
        {"header", required_argument, NULL, OPTION_HEADER},                                        \
        {"skip", required_argument, NULL, OPTION_SKIP},                                            \
        {"columns", required_argument, NULL, OPTION_COLUMNS}, {                                    \
        "missing", required_argument, NULL, OPTION_MISSING                                         \
    }
#define TABLE_USAGE                                                                                \
    "\nFor a table that is ambiguous:\n"                                                           \
    "  --header yes|no       whether its first row names the columns\n"                            \
    "  --skip N              ignore its first N lines\n"                                           \
    "  --columns LIST        read only these, such as 2,4-6 or 2- or x,y\n"                        \
    "  --missing nan|skip    read an empty cell or NA as nan, or skip its row\n"                   \
    "  --decimal point|comma its decimal mark\n"
/* Ignores any other option, and exits for a wrong value. */
void table_options_set(int option, const char *value);
/* Fails if an option would have chosen among cells, and no table was read. */
cls_status table_options_check_used(void);
