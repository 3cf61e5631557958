/* Reads the daemon's configuration. */
#include "config.h"

#include "paths.h"
#include "protocol/bounds.h"

#include <errno.h>
#include <ini.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct option {
    const char *name, *initial, *description;
    double lowest, highest;
    size_t offset;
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
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (!valid || (*end && (!unit || (end[1] && strcmp(end + 1, "iB") != 0))))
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
        if (!strcmp(text, log_level_name(level))) {
            *(option_level *)value = level;
            return CLS_OK;
        }
    }
    return error_set(error, CLS_E_INVALID, "must be error, warning, info, debug or trace");
}

static cls_status parse_text(const struct option *option, const char *text, void *value,
                             struct error *error) {
    free(*(option_text *)value);
    *(option_text *)value = strdup(text);
    return *(option_text *)value ? CLS_OK : error_no_memory(error);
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
    if (items)
        list->items = items;
    if (!items || !(items[list->count] = strdup(text)))
        return error_no_memory(error);
    list->count++;
    return CLS_OK;
}

static const struct option options[] = {
#define OPTION(type, name, initial, lowest, highest, description)                                  \
    {#name, initial, description, lowest, highest, offsetof(struct config, name), parse_##type},
#include "options/table.def"
};

/* One source of settings: a file, or the command line. */
struct layer {
    struct config *config;
    bool seen[COUNT_OF(options)];
    FILE *file;
    int line;
    int failed_line;
    struct error *error;
};

static cls_status set_option(struct layer *layer, const char *name, size_t name_size,
                             const char *text) {
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const struct option *option = &options[i];
        if (strlen(option->name) != name_size || strncmp(option->name, name, name_size) != 0)
            continue;
        void *value = (char *)layer->config + option->offset;
        if (option->parse == parse_list && !layer->seen[i])
            clear_list(value);
        else if (option->parse != parse_list && layer->seen[i] && layer->file)
            return error_set(layer->error, CLS_E_INVALID, "%s is set twice", option->name);
        layer->seen[i] = true;
        if (!option->parse(option, text, value, layer->error))
            return CLS_OK;
        return error_set(layer->error, CLS_E_INVALID, "%s %s, not \"%s\"", option->name,
                         layer->error->text, text);
    }
    return error_set(layer->error, CLS_E_INVALID,
                     "unknown option \"%.*s\"; `clserved --print-config` lists them",
                     (int)name_size, name);
}

/* inih would take an indented line as more of the value above, and split a long line in two. */
static char *read_line(char *line, int room, void *context) {
    struct layer *layer = context;
    if (layer->failed_line || !fgets(line, room, layer->file))
        return NULL;
    layer->line++;
    if (!strchr(line, '\n') && !feof(layer->file)) {
        error_format(layer->error, CLS_E_INVALID, 0, "the line is longer than %d bytes", room - 2);
        layer->failed_line = layer->line;
        return NULL;
    }
    size_t indent = strspn(line, " \t");
    return memmove(line, line + indent, strlen(line + indent) + 1);
}

static int take_setting(void *context, const char *section, const char *name, const char *value) {
    struct layer *layer = context;
    if (*section && strcmp(section, "clserved") != 0
            ? error_set(layer->error, CLS_E_INVALID, "the only section is [clserved], not [%s]",
                        section)
            : set_option(layer, name, strlen(name), value))
        layer->failed_line = layer->line;
    return !layer->failed_line;
}

static cls_status load_file(struct config *config, const char *path, bool required,
                            struct error *error) {
    struct layer layer = {.config = config, .file = fopen(path, "re"), .error = error};
    if (!layer.file && !required && errno == ENOENT)
        return CLS_OK;
    int bad_line = layer.file ? ini_parse_stream(read_line, &layer, take_setting, &layer) : 0;
    cls_status status = CLS_OK;
    if (!layer.file || ferror(layer.file))
        status = error_set(error, CLS_E_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    else if (bad_line && bad_line != layer.failed_line)
        status = error_set(error, CLS_E_INVALID, "%s:%d: expected KEY = VALUE", path, bad_line);
    else if (layer.failed_line)
        status = error_prefix(error, "%s:%d", path, layer.failed_line);
    if (layer.file)
        fclose(layer.file);
    return status;
}

cls_status config_load(struct config *config, const struct config_source *source,
                       struct error *error) {
    *config = (struct config){0};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].parse(&options[i], options[i].initial, (char *)config + options[i].offset,
                             error))
            return error->code;
    if (source->private_daemon)
        config->log_level = LEVEL_WARNING;

    struct path standard = paths_config_file();
    if (source->file ? load_file(config, source->file, true, error)
                     : !source->private_daemon && load_file(config, standard.text, false, error))
        return error->code;
    struct layer layer = {.config = config, .error = error};
    for (size_t i = 0; i < source->setting_count; i++) {
        const char *setting = source->settings[i], *equals = strchr(setting, '=');
        if (!equals)
            return error_set(error, CLS_E_INVALID, "--set takes KEY=VALUE, not \"%s\"", setting);
        if (set_option(&layer, setting, (size_t)(equals - setting), equals + 1))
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

void config_keep_fixed(struct config *fresh, struct config *running) {
#define KEEP(name, differs)                                                                        \
    if (differs) {                                                                                 \
        log_line(LEVEL_WARNING, "the change to " #name " needs a restart");                        \
        __typeof__(fresh->name) unused = fresh->name;                                              \
        fresh->name = running->name;                                                               \
        running->name = unused;                                                                    \
    }
    KEEP(listen, lists_differ(&fresh->listen, &running->listen))
    KEEP(driver, lists_differ(&fresh->driver, &running->driver))
    KEEP(state_dir, strcmp(fresh->state_dir, running->state_dir) != 0)
    KEEP(cache_dir, strcmp(fresh->cache_dir, running->cache_dir) != 0)
    KEEP(sandbox_user, strcmp(fresh->sandbox_user, running->sandbox_user) != 0)
    KEEP(sandbox, fresh->sandbox != running->sandbox)
    KEEP(allow_remote_tcp, fresh->allow_remote_tcp != running->allow_remote_tcp)
#undef KEEP
}

void config_release(struct config *config) {
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        void *value = (char *)config + options[i].offset;
        if (options[i].parse == parse_list)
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
        fprintf(out, "#%s =%s%s\n%s", options[i].name, *options[i].initial ? " " : "",
                options[i].initial, i + 1 < COUNT_OF(options) ? "\n" : "");
    }
}
