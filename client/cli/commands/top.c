/* clserve top */
#include "common/os/clock.h"
#include "common/os/path.h"
#include "common/os/terminal.h"
#include "status.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Draws over the last frame, cut to the window so that nothing scrolls. */
static void draw(const char *text) {
    unsigned rows = 24, columns = 80;
    terminal_measure(&rows, &columns);
    fputs("\033[H", stdout);
    for (unsigned row = 1; *text && row < rows; row++) {
        size_t size = strcspn(text, "\n"), shown = size < columns ? size : columns - 1;
        while (shown && (text[shown] & 0xc0) == 0x80) /* inside a character */
            shown--;
        printf("%.*s\033[K\n", (int)shown, text);
        text += size + (text[size] != '\0');
    }
    fputs("\033[J", stdout);
}

static cls_status show(const struct kept_message *now, const struct kept_message *before) {
    struct buffer text = {0};
    FILE *frame = path_open_scratch();
    if (!frame)
        return fail_no_memory();
    status_print(frame, &now->message.as.daemon_status,
                 before ? &before->message.as.daemon_status : NULL);
    fseek(frame, 0, SEEK_SET);
    buffer_read_stream(&text, frame, 64 * MIB);
    fclose(frame);
    if (isatty(STDOUT_FILENO))
        draw(buffer_text(&text));
    else
        puts(buffer_text(&text));
    fflush(stdout);
    buffer_release(&text);
    return CLS_OK;
}

static int top_main(int argc, char **argv) {
    static const struct option options[] = {
        {"interval", required_argument, NULL, 'i'}, {"count", required_argument, NULL, 'n'}, {0}};
    double interval = 1;
    long count = -1;
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;) {
        char *end;
        if (option == 'i')
            interval = cli_seconds("--interval", optarg);
        else if ((count = strtol(optarg, &end, 10)) < 1 || *end)
            cli_usage_error("--count takes a positive number, not \"%s\"", optarg);
    }
    if (optind < argc)
        cli_usage_error("top takes no arguments");
    struct kept_message *before = NULL, *now;
    cls_status status = CLS_OK;
    for (long shown = 0; shown != count && !status && !ferror(stdout); shown++) {
        if (shown)
            clock_sleep_until(clock_after(interval));
        if ((status = status_fetch(false, &now)))
            break;
        status = show(now, before);
        message_destroy(before);
        before = now;
    }
    message_destroy(before);
    return cli_report(status);
}

const struct cli_command command_top = {
    "top", "show the status live, with each user's share",
    "usage: clserve top [OPTION]...\n\n"
    "Shows the status again and again, until Ctrl-C. BUSY is the share of the device since\n"
    "the last time.\n\n"
    "  --interval SECONDS  between updates; default: 1\n"
    "  --count N           stop after this many\n",
    top_main, ASKS_DAEMON};
