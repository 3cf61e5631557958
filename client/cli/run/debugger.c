/* Talks to Oclgrind's debugger, which runs in the daemon's worker. */
#include "debugger.h"
#include "client/cli/commands/checking.h"
#include "client/core/core.h"
#include "client/source/scan.h"
#include "protocol/wire/bounds.h"
#include "protocol/wire/checker.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_EVERY_SECONDS 0.02
#define MAX_COMMAND_BYTES 1024

static struct {
    atomic_bool armed, waiting;
    struct buffer line;
    struct buffer file;     /* as the user has it */
    struct sources sources; /* as they were sent */
    struct buffer *header;  /* that holds the current function, or NULL */
} debugger;

/* Line `number` of the text, from 1, or NULL. */
static const char *line_of(struct buffer *text, unsigned long number) {
    const char *at = buffer_text(text);
    for (; number > 1 && *at; number--)
        at += strcspn(at, "\n") + (strchr(at, '\n') != NULL);
    return number && *at ? at : NULL;
}

/* Whether a line that is not indented, as a definition's is not, has `start`, such as "peek(". */
static bool defines(struct buffer *text, const char *start, size_t size) {
    for (const char *line = buffer_text(text); *line; line += strspn(line, "\r\n")) {
        const char *end = line + strcspn(line, "\r\n"),
                   *found = memmem(line, (size_t)(end - line), start, size);
        bool starts_a_word = found && (found == line || strchr(" *", found[-1]));
        if (starts_a_word && !strchr(" \t#/", *line) && end[-1] != ';')
            return true;
        line = end;
    }
    return false;
}

static void enter_function(const char *name) {
    debugger.header = NULL;
    for (size_t i = 0; i < debugger.sources.file_count; i++)
        if (defines(&debugger.sources.files[i].text, name, strcspn(name, "(") + 1))
            debugger.header = &debugger.sources.files[i].text;
}

/* The debugger numbers lines as #line says, but takes their text from the top of the source that
 * was sent, even in a header. So a listed line is replaced by the one that has its number. */
static void show_line(const char *line) {
    static const char entered[] = "In function ", beyond[] = "Invalid line number: ";
    if (!strncmp(line, entered, strlen(entered)))
        enter_function(line + strlen(entered));
    char *text;
    bool is_beyond = debugger.header && !strncmp(line, beyond, strlen(beyond));
    unsigned long number = strtoul(line + (is_beyond ? strlen(beyond) : 0), &text, 10);
    const char *listed = *text == '\t' ? line_of(&debugger.sources.main, number) : NULL;
    if (is_beyond || (listed && !strncmp(listed, text + 1, strcspn(listed, "\r\n")))) {
        const char *meant = debugger.header ? line_of(debugger.header, number + 1)
                                            : line_of(&debugger.file, number);
        if (meant)
            printf("%lu\t%.*s\n", number, (int)strcspn(meant, "\r\n"), meant);
    } else {
        printf("%s\n", line);
    }
}

static void on_print(const char *text, size_t size, void *unused) {
    static const char prompt[] = "Unrecognized command '" DEBUGGER_PROMPT "'";
    for (size_t i = 0; i < size && debugger.armed; i++) {
        if (text[i] != '\n') {
            buffer_append(&debugger.line, &text[i], 1);
            continue;
        }
        char *mark = strstr(buffer_text(&debugger.line), prompt);
        if (mark)
            *mark = '\0';
        if (!mark || mark != debugger.line.data)
            show_line(buffer_text(&debugger.line));
        debugger.line.size = 0;
        fflush(stdout);
        if (mark)
            debugger.waiting = true;
    }
}

void debugger_listen(void) {
    cli_connect_options.on_print = on_print;
}

/* With no text, it brings all output and findings so far. */
static cls_status type(cls_session *session, const char *text) {
    return request_call(session, OP_debug, &(struct msg_debug){{text, strlen(text)}}, OP_done,
                        NULL);
}

cls_status debugger_open(cls_session *session, cls_context **context) {
    cls_status status = type(session, "");
    return status ? status
                  : cls_context_create(session, &cls_session_device(session)->index, 1, context);
}

cls_status debugger_arm(cls_session *session, const char *source, const cls_build_options *build) {
    buffer_append(&debugger.file, source, strlen(source));
    scan_normalise(&debugger.file);
    struct source_options options = build_source_options(build);
    if (sources_collect(&debugger.sources, source, strlen(source), &options, thread_error()))
        return thread_error()->code;
    cls_status status = type(session, "");
    debugger.armed = true;
    if (isatty(STDIN_FILENO))
        cli_note("try next, step, print NAME, break LINE, continue, workitem N, list, help, quit");
    return status;
}

static cls_status take_command(cls_session *session) {
    char command[MAX_COMMAND_BYTES], word[8] = "", extra[2] = "",
                                     input[sizeof command + sizeof DEBUGGER_PROMPT + 8];
    if (type(session, ""))
        return thread_error()->code;
    check_print_findings(session);
    if (isatty(STDIN_FILENO))
        fputs("(debug) ", stderr);
    if (!fgets(command, sizeof command, stdin))
        strcpy(command, "quit");
    command[strcspn(command, "\r\n")] = '\0';
    sscanf(command, "%7s %1s", word, extra);
    /* A bare `delete` asks a question, which would take the next line for its answer. */
    bool asks = !*extra && (!strcmp(word, "d") || !strcmp(word, "delete"));
    snprintf(input, sizeof input, "%s\n%s" DEBUGGER_PROMPT "\n", command, asks ? "y\n" : "");
    return type(session, input);
}

cls_status debugger_follow(cls_session *session, cls_event *launch) {
    cls_status status = CLS_OK;
    while (!status && !cls_event_is_done(launch)) {
        if (atomic_exchange(&debugger.waiting, false))
            status = take_command(session);
        else
            cls_event_wait(launch, LOOK_EVERY_SECONDS);
    }
    return status ? status : cls_event_wait(launch, CLS_FOREVER);
}
