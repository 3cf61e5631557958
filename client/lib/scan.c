/* Scans OpenCL C text. */
#include "scan.h"

#include <string.h>

const char *scan_name(const char *at, struct include *include) {
    if (*at != '"' && *at != '<')
        return NULL;
    include->quoted = *at++ == '"';
    size_t size = strcspn(at, include->quoted ? "\"\n" : ">\n");
    if (size >= PATH_MAX || at[size] != (include->quoted ? '"' : '>'))
        return NULL;
    *(char *)mempcpy(include->name, at, size) = '\0';
    return at + size + 1;
}

const char *scan_token(const char *at) {
    if (!strncmp(at, "/*", 2)) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : strchr(at, '\0');
    }
    if (!strncmp(at, "//", 2))
        return at + strcspn(at, "\n");
    if (*at == '\\' && at[1 + (at[1] == '\r')] == '\n')
        return strchr(at, '\n') + 1;
    if (*at != '"' && *at != '\'')
        return at + 1;
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += 1 + (*at == '\\' && at[1]);
    return at + (*at == quote);
}

const char *scan_next_directive(const char *at, bool line_start) {
    for (; *at && !(line_start && *at == '#'); at = scan_token(at))
        line_start = *at == '\n' || (line_start && (strchr(BLANKS, *at) || !strncmp(at, "/*", 2)));
    return *at ? at : NULL;
}

const char *scan_directive(const char *at, const char *word) {
    at += 1 + strspn(at + 1, " \t");
    size_t size = strlen(word);
    if (strncmp(at, word, size) != 0 || !at[size] || !strchr(" \t\"<\\/", at[size]))
        return NULL;
    return at + size + strspn(at + size, " \t");
}

const char *scan_operand(const char *at, struct buffer *operand) {
    for (const char *end; *at && *at != '\n'; at = end) {
        end = scan_token(at);
        if (!strncmp(at, "/*", 2))
            buffer_append(operand, " ", 1);
        else if (*at != '\r' && end[-1] != '\n' && strncmp(at, "//", 2) != 0)
            buffer_append(operand, at, (size_t)(end - at));
    }
    while (operand->size && strchr(BLANKS, operand->data[operand->size - 1]))
        operand->size--;
    return at;
}

const char *scan_start(struct buffer *text) {
    const char *at = buffer_text(text);
    return strncmp(at, "\xef\xbb\xbf", 3) ? at : at + 3;
}
