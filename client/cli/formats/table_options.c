/* The options that settle how a table is read. */
#include "table_options.h"

#include "data.h"

#include <stdlib.h>
#include <string.h>

struct table_options table_options;

/* Whether the word is the first of the two. */
static bool choose(const char *option, const char *word, const char *first, const char *second) {
    if (strcmp(word, first) != 0 && strcmp(word, second) != 0)
        cli_usage_error("%s takes %s or %s, not \"%s\"", option, first, second, word);
    table_options.given = option;
    return !strcmp(word, first);
}

void table_options_set(int option, const char *value) {
    struct table_options *options = &table_options;
    char *end;
    switch (option) {
    case OPTION_DECIMAL:
        options->decimal_mark = choose("--decimal", value, "point", "comma") ? '.' : ',';
        break;
    case OPTION_HEADER:
        options->header = choose("--header", value, "yes", "no") ? HEADER_YES : HEADER_NO;
        break;
    case OPTION_MISSING:
        options->missing = choose("--missing", value, "nan", "skip") ? MISSING_NAN : MISSING_SKIP;
        break;
    case OPTION_SKIP:
        options->skip = strtoull(value, &end, 10);
        options->given = "--skip";
        if (*value < '0' || *value > '9' || *end)
            cli_usage_error("--skip takes a number of lines, not \"%s\"", value);
        break;
    case OPTION_COLUMNS:
        options->columns = value;
        options->given = "--columns";
        if (!*value)
            cli_usage_error("--columns takes numbers or names, such as 2,4-6 or x,y");
        break;
    default:
        break;
    }
}

cls_status table_options_check_used(void) {
    const struct table_options *options = &table_options;
    bool selects = options->header || options->skip || options->columns || options->missing;
    if (selects && !options->used)
        return fail(CLS_E_INVALID, "%s is for tables, and no input is one", options->given);
    return CLS_OK;
}
