/* What the command says to its user, and text that must stay text. */
#include "cli.h"
#include "common/base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const struct cli_command *cli_running;

void cli_put_text(FILE *out, const char *text, bool keep_lines) {
    char *copy = strdup(text);
    if (copy)
        text_clean(copy, strlen(copy), keep_lines);
    fputs(copy ? copy : "?", out);
    free(copy);
}

void cli_put_json_string(FILE *out, const char *text) {
    char *copy = strdup(text);
    if (copy)
        text_repair(copy, strlen(copy));
    fputc('"', out);
    for (const unsigned char *at = (unsigned char *)copy; at && *at; at++) {
        if (*at < 0x20 || *at == 0x7f || *at == '"' || *at == '\\')
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at, out);
    }
    fputc('"', out);
    free(copy);
}

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list args) {
    char *text;
    if (vasprintf(&text, format, args) < 0)
        return;
    fputs("clserve: ", stderr);
    cli_put_text(stderr, text, true);
    fputc('\n', stderr);
    free(text);
}

void cli_note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
}

_Noreturn void cli_usage_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    fprintf(stderr, "see `clserve %s%s--help`\n", cli_running ? cli_running->name : "",
            cli_running ? " " : "");
    exit(EXIT_USAGE);
}

int cli_report(cls_status status) {
    if (status)
        cli_note("%s", cls_error());
    return status ? EXIT_FAILED : EXIT_OK;
}
