/* Reads the daemon's configuration. */
#include "config.h"

#include "common/base/text.h"
#include "config_file.h"
#include "paths.h"
#include "protocol/wire/bounds.h"

#include <ctype.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

union value {
    option_number number;
    option_seconds seconds;
    option_size size;
    option_flag flag;
    option_text text;
    option_level level;
    option_list list;
};

struct option {
    const char *name, *initial, *description;
    double lowest, highest;
    enum { AT_RELOAD, AT_RESTART } applies;
    size_t offset, size;
    cls_status (*parse)(const struct option *, const char *text, void *value, struct error *);
};

static cls_status check_range(const struct option *option, double value, struct error *error) {
    if (value >= option->lowest && value <= option->highest)
        return CLS_OK;
    return error_set(error, CLS_E_INVALID, "must be from %.15g to %.15g", option->lowest,
                     option->highest);
}

static cls_status parse_number(const struct option *option, const char *text, void *value,
                               struct error *error) {
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end)
        return error_set(error, CLS_E_INVALID, "must be a whole number");
    *(option_number *)value = number;
    return check_range(option, (double)number, error);
}

static cls_status parse_seconds(const struct option *option, const char *text, void *value,
                                struct error *error) {
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end)
        return error_set(error, CLS_E_INVALID, "must be a number of seconds, such as 2.5");
    *(option_seconds *)value = seconds;
    return check_range(option, seconds, error);
}

static cls_status parse_size(const struct option *option, const char *text, void *value,
                             struct error *error) {
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    bool valid = end != text;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    const char *rest = unit ? end + 1 : end;
    bool means_bytes = !*rest || !strcasecmp(rest, "B") || !strcasecmp(rest, "iB");
    if (!valid || !means_bytes)
        return error_set(error, CLS_E_INVALID, "must be a size, such as 4096, 512M or 1.5G");
    size = ldexp(size, unit ? 10 * (int)(unit - units + 1) : 0);
    if (check_range(option, size, error))
        return CLS_E_INVALID;
    *(option_size *)value = (option_size)size;
    return CLS_OK;
}

static cls_status parse_flag(const struct option *option, const char *text, void *value,
                             struct error *error) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!strcasecmp(text, words[i])) {
            *(option_flag *)value = i % 2;
            return CLS_OK;
        }
    }
    return error_set(error, CLS_E_INVALID, "must be yes or no");
}

static cls_status parse_level(const struct option *option, const char *text, void *value,
                              struct error *error) {
    for (enum log_level level = LEVEL_ERROR; level <= LEVEL_TRACE; level++) {
        if (!strcasecmp(text, log_level_name(level))) {
            *(option_level *)value = level;
            return CLS_OK;
        }
    }
    return error_set(error, CLS_E_INVALID, "must be error, warning, info, debug or trace");
}

/* A copy with the home folder in place of a leading ~. NULL sets `error`. */
static char *expand(const char *text, struct error *error) {
    bool in_home = !strcmp(text, "~") || text_starts_with(text, "~/");
    if (!in_home && (*text == '~' || *text == '$' || *text == '%' || strstr(text, "/$"))) {
        error_format(error, CLS_E_INVALID, 0, "must be spelt out, since only ~/ is expanded");
        return NULL;
    }
    char *copy = strdup(in_home ? path_format("%s%s", paths_home().text, text + 1).text : text);
    if (!copy)
        (void)error_no_memory(error);
    return copy;
}

static cls_status parse_text(const struct option *option, const char *text, void *value,
                             struct error *error) {
    free(*(option_text *)value);
    *(option_text *)value = expand(text, error);
    return *(option_text *)value ? CLS_OK : error->code;
}

static void clear_list(option_list *list) {
    while (list->count)
        free(list->items[--list->count]);
    free(list->items);
    list->items = NULL;
}

/* An empty value empties the list. */
static cls_status parse_list(const struct option *option, const char *text, void *value,
                             struct error *error) {
    option_list *list = value;
    if (!*text) {
        clear_list(list);
        return CLS_OK;
    }
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(error);
    list->items = items;
    if (!(items[list->count] = expand(text, error)))
        return error->code;
    list->count++;
    return CLS_OK;
}

static cls_status parse_words(const struct option *option, const char *text, void *value,
                              struct error *error) {
    static const char between[] = ", \t";
    cls_status status = *text ? CLS_OK : parse_list(option, text, value, error);
    while (!status && *(text += strspn(text, between))) {
        int size = (int)strcspn(text, between);
        status = parse_list(option, path_format("%.*s", size, text).text, value, error);
        text += size;
    }
    return status;
}

static const struct option options[] = {
#define OPTION(type, name, initial, lowest, highest, applies, description)                         \
    {#name,                                                                                        \
     initial,                                                                                      \
     description,                                                                                  \
     lowest,                                                                                       \
     highest,                                                                                      \
     applies,                                                                                      \
     offsetof(struct config, name),                                                                \
     sizeof(option_##type),                                                                        \
     parse_##type},
#include "options/table.def"
};

static bool is_list(const struct option *option) {
    return option->parse == parse_list || option->parse == parse_words;
}

static void *value_in(struct config *config, const struct option *option) {
    return (char *)config + option->offset;
}

/* One source of settings: a file, or the command line. */
struct layer {
    struct config *config;
    bool is_file;
    bool seen[COUNT_OF(options)];
};

static cls_status set_option(void *context, const char *name, const char *text,
                             struct error *error) {
    struct layer *layer = context;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const struct option *option = &options[i];
        if (strcmp(option->name, name) != 0)
            continue;
        void *value = value_in(layer->config, option);
        if (is_list(option) && !layer->seen[i])
            clear_list(value);
        else if (!is_list(option) && layer->seen[i] && layer->is_file)
            return error_set(error, CLS_E_INVALID, "%s is set twice", name);
        layer->seen[i] = true;
        if (!option->parse(option, text, value, error))
            return CLS_OK;
        return error_set(error, CLS_E_INVALID, "%s %s, not \"%s\"", name, error->text, text);
    }
    return error_set(error, CLS_E_INVALID,
                     "unknown option \"%s\"; `clserved --print-config` lists them", name);
}

static cls_status load_file(struct config *config, const char *path, bool required,
                            struct error *error) {
    struct layer layer = {.config = config, .is_file = true};
    return config_file_read(path, required, set_option, &layer, error);
}

cls_status config_load(struct config *config, const struct config_source *source,
                       struct error *error) {
    *config = (struct config){0};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].parse(&options[i], options[i].initial, value_in(config, &options[i]), error))
            return error->code;
    if (source->private_daemon || source->on_demand)
        config->log_level = LEVEL_WARNING;

    struct path standard = paths_config_file();
    if (source->file ? load_file(config, source->file, true, error)
                     : !source->private_daemon && load_file(config, standard.text, false, error))
        return error->code;
    struct layer layer = {.config = config};
    for (size_t i = 0; i < source->setting_count; i++) {
        const char *setting = source->settings[i], *equals = strchr(setting, '=');
        if (!equals)
            return error_set(error, CLS_E_INVALID, "--set takes KEY=VALUE, not \"%s\"", setting);
        struct path name = path_format("%.*s", (int)(equals - setting), setting);
        if (set_option(&layer, name.text, equals + 1, error))
            return error->code;
    }
    return CLS_OK;
}

static bool lists_differ(const option_list *a, const option_list *b) {
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return true;
    return a->count != b->count;
}

static bool values_differ(const struct option *option, const void *a, const void *b) {
    if (is_list(option))
        return lists_differ(a, b);
    if (option->parse == parse_text)
        return strcmp(*(const option_text *)a, *(const option_text *)b) != 0;
    return memcmp(a, b, option->size) != 0;
}

void config_keep_fixed(struct config *fresh, struct config *running) {
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const struct option *option = &options[i];
        if (option->applies != AT_RESTART)
            continue;
        void *wanted = value_in(fresh, option), *kept = value_in(running, option);
        if (values_differ(option, wanted, kept))
            log_line(LEVEL_WARNING, "the change to %s needs a restart", option->name);
        union value unused;
        memcpy(&unused, wanted, option->size);
        memcpy(wanted, kept, option->size);
        memcpy(kept, &unused, option->size);
    }
}

void config_release(struct config *config) {
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        void *value = value_in(config, &options[i]);
        if (is_list(&options[i]))
            clear_list(value);
        else if (options[i].parse == parse_text)
            free(*(option_text *)value);
    }
    *config = (struct config){0};
}

void config_print_reference(FILE *out) {
    const size_t width = 96;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        for (const char *rest = options[i].description; *rest; rest += strspn(rest, " ")) {
            const char *end = strlen(rest) <= width ? strchr(rest, 0) : memrchr(rest, ' ', width);
            fprintf(out, "# %.*s\n", (int)(end - rest), rest);
            rest = end;
        }
        if (options[i].applies == AT_RESTART)
            fputs("# A change needs a restart.\n", out);
        fprintf(out, "#%s =%s%s\n%s", options[i].name, *options[i].initial ? " " : "",
                options[i].initial, i + 1 < COUNT_OF(options) ? "\n" : "");
    }
}
