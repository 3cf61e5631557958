/* The options that several commands take. */
#include "cli.h"
#include "common/base/macros.h"

#include <stdlib.h>
#include <string.h>

#define MAX_OWN_OPTIONS 64
#define MAX_TOKEN_FILE_BYTES (64 * KIB)

enum {
    OPTION_URL = 1000,
    OPTION_DEVICE,
    OPTION_TOKEN_FILE,
    OPTION_WAIT,
    OPTION_SESSION,
    OPTION_TAKE_OVER,
    OPTION_LOW_PRIORITY,
    OPTION_HELP
};

/* In the order of their values. */
static const struct {
    const char *name, *value;
    unsigned taken_with;
    const char *help;
} common[] = {
    {"url", "URL", TAKES_URL, "the daemon (CLSERVE_URL); default: your own, else the system's"},
    {"device", "WHICH", TAKES_DEVICE, "an index, gpu, cpu or part of a name (CLSERVE_DEVICE)"},
    {"token-file", "FILE", TAKES_TOKEN,
     "holds a token (CLSERVE_TOKEN), or lines of URL=TOKEN (CLSERVE_TOKENS)"},
    {"wait", "SECONDS", TAKES_WAIT,
     "how long to wait for a turn on a busy daemon; default: no limit"},
    {"session", "NAME", TAKES_SESSION, "use your session of this name, which outlives the command"},
    {"take-over", NULL, TAKES_SESSION, "displace a client that is still working in that session"},
    {"low-priority", NULL, TAKES_PRIORITY,
     "yield the device to other users (CLSERVE_PRIORITY=low)"},
    {"help", NULL, 0, NULL},
};

static bool is_given[COUNT_OF(common)];

static bool is_taken(size_t option) {
    return !cli_running || cli_running->takes & common[option].taken_with;
}

void cli_print_common_options(FILE *out) {
    fputs("\nCommon options:\n", out);
    for (size_t i = 0; common[i].help; i++) {
        char spelling[32];
        snprintf(spelling, sizeof spelling, "--%s %s", common[i].name,
                 common[i].value ? common[i].value : "");
        if (is_taken(i))
            fprintf(out, "  %-19s%s\n", spelling, common[i].help);
    }
}

static void check_common_options(void) {
    for (size_t i = 0; common[i].help; i++)
        if (is_given[i] && !is_taken(i))
            cli_usage_error("%s does not take --%s", cli_running->name, common[i].name);
    if (cli_connect_options.flags & CLS_CONNECT_TAKE_OVER && !cli_connect_options.name)
        cli_usage_error("--take-over needs --session NAME");
    const char *url = cli_connect_options.url;
    if (url && !(cli_running->takes & TAKES_URL_LIST) && url_refuse_list(url))
        cli_usage_error("%s", cls_error());
}

static void tell_delay(const char *reason, void *unused) {
    cli_note("waiting: %s", reason);
}

static void tell_position(size_t position, void *unused) {
    cli_note("waiting for a turn: position %zu in the queue", position);
}

static bool is_stdout_reserved;

void cli_reserve_stdout(void) {
    is_stdout_reserved = true;
}

/* Kernels are the user's own, so what they print passes as it is. */
static void show_print(const char *text, size_t size, void *unused) {
    FILE *out = is_stdout_reserved ? stderr : stdout;
    fwrite(text, 1, size, out);
    fflush(out);
}

cls_connect_options cli_connect_options = {.size = sizeof cli_connect_options,
                                           .on_waiting = tell_position,
                                           .on_print = show_print,
                                           .on_delay = tell_delay};

cls_status cli_connect(cls_session **session) {
    cls_status status = cls_connect(&cli_connect_options, session);
    if (!status && cls_session_loss(*session))
        cli_note("%s", cls_session_loss(*session));
    return status;
}

static const char *read_token(const char *path) {
    static struct buffer token;
    token.size = 0;
    int problem = buffer_read_file(&token, path, MAX_TOKEN_FILE_BYTES);
    if (problem)
        exit(cli_report(
            fail(CLS_E_SYSTEM, "cannot read the token file %s: %s", path, strerror(problem))));
    while (token.size && strchr(" \t\r\n", token.data[token.size - 1]))
        token.size--;
    return buffer_text(&token);
}

double cli_seconds(const char *option, const char *text) {
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds < 1e9))
        cli_usage_error("%s takes a positive number of seconds, not \"%s\"", option, text);
    return seconds;
}

int cli_next_option(int argc, char **argv, const char *letters, const struct option *options) {
    struct option all[MAX_OWN_OPTIONS + COUNT_OF(common) + 1] = {0};
    size_t count = 0;
    for (; options && options[count].name && count < MAX_OWN_OPTIONS; count++)
        all[count] = options[count];
    for (size_t i = 0; i < COUNT_OF(common); i++)
        all[count + i] =
            (struct option){common[i].name, common[i].value ? required_argument : no_argument, NULL,
                            OPTION_URL + (int)i};
    opterr = 0;
    for (;;) {
        int option = getopt_long(argc, argv, letters, all, NULL);
        if (option >= OPTION_URL)
            is_given[option - OPTION_URL] = true;
        if (option == -1 && cli_running)
            check_common_options();
        switch (option) {
        case OPTION_URL:
            cli_connect_options.url = optarg;
            break;
        case OPTION_DEVICE:
            cli_connect_options.device = optarg;
            break;
        case OPTION_TOKEN_FILE:
            cli_connect_options.token = read_token(optarg);
            break;
        case OPTION_WAIT:
            cli_connect_options.wait = cli_seconds("--wait", optarg);
            break;
        case OPTION_SESSION:
            if (!*optarg)
                cli_usage_error("--session takes a name");
            cli_connect_options.name = optarg;
            break;
        case OPTION_TAKE_OVER:
            cli_connect_options.flags |= CLS_CONNECT_TAKE_OVER;
            break;
        case OPTION_LOW_PRIORITY:
            cli_connect_options.flags |= CLS_CONNECT_LOW_PRIORITY;
            break;
        case OPTION_HELP:
            fputs(cli_running->usage, stdout);
            cli_print_common_options(stdout);
            exit(EXIT_OK);
        case '?':
            cli_usage_error("the option %s is unknown, or its value is missing", argv[optind - 1]);
        default:
            return option;
        }
    }
}

bool cli_wants_json(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    while (cli_next_option(argc, argv, "", options) == 'j')
        json = true;
    if (optind < argc)
        cli_usage_error("%s takes no arguments", cli_running->name);
    return json;
}
