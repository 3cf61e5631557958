/* The daemon's configuration: the options of options/table.def, from a file and the command line.
 */
#pragma once

#include "common/base/error.h"
#include "log.h"

#include <stdbool.h>
#include <stdio.h>

typedef long long option_number;
typedef double option_seconds;
typedef uint64_t option_size;
typedef bool option_flag;
typedef char *option_text; /* never NULL */
typedef enum log_level option_level;
typedef struct {
    char **items;
    size_t count;
} option_list, option_words;

struct config {
#define OPTION(type, name, ...) option_##type name;
#include "options/table.def"
};

/* Where a configuration comes from. */
struct config_source {
    const char *file; /* NULL: the default file, if it exists */
    char **settings;  /* KEY=VALUE, which override the file */
    size_t setting_count;
    bool private_daemon; /* it reads no default file, and logs only warnings */
    bool on_demand;      /* ssh:// has started it for one account; it too logs only warnings */
};

/* Release the configuration whether or not this succeeds. */
cls_status config_load(struct config *config, const struct config_source *source,
                       struct error *error);
/* Moves into `fresh` the running values of the options that only a restart can change, so pointers
 * to them stay valid, and warns of each that differs. */
void config_keep_fixed(struct config *fresh, struct config *running);
void config_release(struct config *config);
/* Writes every option with its description and default, as a file that config_load accepts. */
void config_print_reference(FILE *out);
