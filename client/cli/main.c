/* clserve: finds the command and runs it. */
#include "client/cli/support/cli.h"
#include "common/os/console.h"
#include "protocol/wire/bounds.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct cli_command *const commands[] = {
    &command_run,  &command_op,      &command_exec,  &command_devices, &command_doctor,
    &command_jobs, &command_wait,    &command_fetch, &command_cancel,  &command_status,
    &command_top,  &command_metrics, &command_end,   &command_relay};

static void print_help(FILE *out) {
    fputs("usage: clserve COMMAND [OPTION]...\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`clserve COMMAND --help` describes one.\n", out);
    cli_print_common_options(out);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"version", no_argument, NULL, 'v'}, {"help", no_argument, NULL, 'h'}, {0}};
    console_begin(&argc, &argv);
    int option = cli_next_option(argc, argv, "+h", options);
    if (option == 'v') {
        printf("clserve %s\n", cls_version());
        return EXIT_OK;
    }
    if (option == 'h' || optind == argc || !strcmp(argv[optind], "help")) {
        bool asked = option == 'h' || optind < argc;
        print_help(asked ? stdout : stderr);
        return asked ? EXIT_OK : EXIT_USAGE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(commands[i]->name, argv[optind]))
            cli_running = commands[i];
    if (!cli_running)
        cli_usage_error("unknown command \"%s\"", argv[optind]);
    int first = optind;
    optind = 0;
    int status = cli_running->main(argc - first, argv + first);
    if ((fflush(stdout) || ferror(stdout)) && !status)
        status = cli_report(fail(CLS_E_SYSTEM, "cannot write to stdout: %s", strerror(errno)));
    return status;
}
