/* Composes command lines, and finds their programs. */
#include "command_line.h"

#include "common/os/path.h"
#include "win32.h"

/* Backslashes are doubled only before a quote. */
static void add_quoted(struct buffer *line, const char *word) {
    buffer_append(line, "\"", 1);
    while (*word) {
        size_t backslashes = strspn(word, "\\");
        char next = word[backslashes];
        buffer_append(line, word, backslashes);
        buffer_append(line, word, !next || next == '"' ? backslashes : 0);
        buffer_append(line, "\\", next == '"');
        buffer_append(line, &next, next != '\0');
        word += backslashes + (next != '\0');
    }
    buffer_append(line, "\"", 1);
}

void command_line_add(struct buffer *line, const char *const *words) {
    for (; *words; words++) {
        buffer_append(line, " ", line->size > 0);
        /* Some C libraries expand what has no quotes around it. */
        if (!**words || strpbrk(*words, " \t\n\v\"'*?"))
            add_quoted(line, *words);
        else
            buffer_append(line, *words, strlen(*words));
    }
}

static bool has_extension(const char *name, const char *extension) {
    const char *dot = strrchr(name, '.');
    return dot && !strcasecmp(dot, extension);
}

/* Appends the program's file, as it is to be looked for. */
static void add_program(struct buffer *file, const char *line) {
    line += strspn(line, " \t");
    bool is_quoted = *line == '"';
    line += is_quoted;
    buffer_append(file, line, strcspn(line, is_quoted ? "\"" : " \t"));
    const char *name = buffer_text(file);
    bool is_whole = has_extension(name, ".exe") || has_extension(name, ".com") ||
                    has_extension(name, ".bat") || has_extension(name, ".cmd");
    if (!is_whole)
        buffer_printf(file, ".exe");
}

static bool search_path(const char *name, struct buffer *found) {
    const char *rest = getenv("PATH");
    for (size_t size; rest && *rest; rest += size + (rest[size] == ';')) {
        size = strcspn(rest, ";");
        size_t quotes = size >= 2 && rest[0] == '"';
        found->size = 0;
        buffer_printf(found, "%.*s\\%s", (int)(size - 2 * quotes), rest + quotes, name);
        if (size && path_is_plain_file(buffer_text(found)))
            return true;
    }
    return false;
}

wchar_t *command_line_program(const char *line) {
    struct buffer file = {0}, found = {0};
    wchar_t *program = NULL;
    add_program(&file, line);
    const char *name = buffer_text(&file);
    if (has_extension(name, ".bat") || has_extension(name, ".cmd"))
        errno = ENOEXEC;
    else if (path_name(name) != name)
        program = win32_widen(name);
    else if (search_path(name, &found))
        program = win32_widen(buffer_text(&found));
    else
        errno = ENOENT;
    buffer_release(&file);
    buffer_release(&found);
    return program;
}
