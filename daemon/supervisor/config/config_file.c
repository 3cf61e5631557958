/* Reads the lines of a configuration file. */
#include "config_file.h"

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "protocol/wire/bounds.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#define MAX_FILE_BYTES (16 * MIB)
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (char *end = strchr(text, '\0'); end > text && isblank((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static bool is_blank_or_comment(const char *text) {
    text += strspn(text, BLANKS);
    return !*text || *text == '#' || *text == ';';
}

/* `value` is all that follows the equals sign. "#1234" is the name of an account that has none. */
static bool starts_comment(const char *value, const char *at) {
    bool is_first = at == value + strspn(value, BLANKS);
    if (*at == '#' && is_first)
        return !isdigit((unsigned char)at[1]);
    return (*at == '#' || *at == ';') && at > value && isblank((unsigned char)at[-1]);
}

/* Quotes go round the whole value, or round the second part of NAME=VALUE. */
static bool opens_quote(const char *value, const char *at) {
    bool is_first = at == value + strspn(value, BLANKS);
    return (*at == '"' || *at == '\'') && (is_first || at - 1 == strchr(value, '='));
}

/* What a word processor or a web page puts in place of a quote or a blank. */
static bool is_typographic(const char *text) {
    return text_starts_with(text, "\xe2\x80") || text_starts_with(text, "\xc2\xa0");
}

/* Takes the comment and the quotes off a value, in place. */
static cls_status unwrap(char **value, struct error *error) {
    char *at = *value;
    while (*at && !starts_comment(*value, at) && !opens_quote(*value, at))
        at++;
    if (*at != '"' && *at != '\'') {
        *at = '\0';
        *value = trim(*value);
        if (is_typographic(*value))
            return error_set(
                error, CLS_E_INVALID,
                "the value starts with a typographic quote or blank; type a plain one");
        return CLS_OK;
    }
    char *close = strchr(at + 1, *at);
    if (!close || !is_blank_or_comment(close + 1))
        return error_set(error, CLS_E_INVALID, "the value must end at a closing %c", *at);
    *close = '\0';
    *value += strspn(*value, BLANKS);
    memmove(at, at + 1, (size_t)(close - at));
    return CLS_OK;
}

static cls_status check_section(char *line, struct error *error) {
    char *close = strchr(line, ']');
    if (!close || !is_blank_or_comment(close + 1))
        return error_set(error, CLS_E_INVALID, "expected KEY = VALUE");
    *close = '\0';
    const char *name = trim(line + 1);
    if (*name && strcmp(name, "clserved") != 0)
        return error_set(error, CLS_E_INVALID, "the only section is [clserved], not [%s]", name);
    return CLS_OK;
}

static cls_status read_line(char *line, config_setter *set, void *context, struct error *error) {
    if (strlen(line) >= PATH_MAX)
        return error_set(error, CLS_E_INVALID, "the line is longer than %d bytes", PATH_MAX - 1);
    line = trim(line);
    if (is_blank_or_comment(line))
        return CLS_OK;
    if (*line == '[')
        return check_section(line, error);
    char *value = strpbrk(line, "=:");
    if (!value)
        return error_set(error, CLS_E_INVALID, "expected KEY = VALUE");
    *value++ = '\0';
    return unwrap(&value, error) ? error->code : set(context, trim(line), value, error);
}

static cls_status read_lines(char *text, const char *path, config_setter *set, void *context,
                             struct error *error) {
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (int number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        if (read_line(line, set, context, error))
            return error_prefix(error, "%s:%d", path, number);
    }
    return CLS_OK;
}

cls_status config_file_read(const char *path, bool required, config_setter *set, void *context,
                            struct error *error) {
    struct buffer text = {0};
    int problem = buffer_read_file(&text, path, MAX_FILE_BYTES);
    cls_status status = CLS_OK;
    if (problem && (required || problem != ENOENT))
        status = error_set(error, CLS_E_SYSTEM, "cannot read %s: %s", path, strerror(problem));
    else if (strlen(buffer_text(&text)) != text.size)
        status = error_set(error, CLS_E_INVALID,
                           "%s:1: the file has NUL bytes, as UTF-16 does; save it as UTF-8", path);
    else if (text.size)
        status = read_lines(text.data, path, set, context, error);
    buffer_release(&text);
    return status;
}
