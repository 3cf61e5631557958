/* The options that every command takes. */
#include "cli.h"
#include "protocol/bounds.h"

#include <stdlib.h>
#include <string.h>

#define MAX_OWN_OPTIONS 64

enum {
    OPTION_URL = 1000,
    OPTION_DEVICE,
    OPTION_TOKEN_FILE,
    OPTION_WAIT,
    OPTION_SESSION,
    OPTION_LOW_PRIORITY,
    OPTION_HELP
};

static const struct option common[] = {{"url", required_argument, NULL, OPTION_URL},
                                       {"device", required_argument, NULL, OPTION_DEVICE},
                                       {"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
                                       {"wait", required_argument, NULL, OPTION_WAIT},
                                       {"session", required_argument, NULL, OPTION_SESSION},
                                       {"low-priority", no_argument, NULL, OPTION_LOW_PRIORITY},
                                       {"help", no_argument, NULL, OPTION_HELP},
                                       {0}};

void cli_print_common_options(FILE *out) {
    fputs("\nFor every command:\n"
          "  --url URL          the daemon (CLSERVE_URL); default: your own, else the system's\n"
          "  --device WHICH     an index, gpu, cpu or part of a name (CLSERVE_DEVICE)\n"
          "  --token-file FILE  holds the token for a network address (or set CLSERVE_TOKEN)\n"
          "  --wait SECONDS     how long to wait for a turn on a busy daemon; default: no limit\n"
          "  --session NAME     use your session of this name, which outlives the command\n"
          "  --low-priority     yield the device to other users (CLSERVE_PRIORITY=low)\n",
          out);
}

static void tell_position(size_t position, void *unused) {
    cli_note("waiting for a turn: position %zu in the queue", position);
}

/* Kernels are the user's own, so what they print passes as it is. */
static void show_print(const char *text, size_t size, void *unused) {
    fwrite(text, 1, size, stdout);
    fflush(stdout);
}

cls_connect_options cli_connect_options = {
    .size = sizeof cli_connect_options, .on_waiting = tell_position, .on_print = show_print};

static const char *read_token(const char *path) {
    static struct buffer token;
    token.size = 0;
    int problem = buffer_read_file(&token, path, MAX_GREETING_BYTES / 2);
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
    struct option all[MAX_OWN_OPTIONS + COUNT_OF(common)];
    size_t count = 0;
    for (; options && options[count].name && count < MAX_OWN_OPTIONS; count++)
        all[count] = options[count];
    memcpy(all + count, common, sizeof common);
    opterr = 0;
    for (;;) {
        int option = getopt_long(argc, argv, letters, all, NULL);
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
