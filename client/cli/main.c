/* clserve: finds the command and runs it. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The linker provides these for the section that CLI_COMMAND fills. */
extern const struct cli_command *const commands_start[] __asm__("__start_cli_commands");
extern const struct cli_command *const commands_stop[] __asm__("__stop_cli_commands");

const struct cli_command *cli_running;

static void print_help(FILE *out) {
    fputs("usage: clserve COMMAND [OPTION]...\n\n", out);
    for (const struct cli_command *const *command = commands_start; command != commands_stop;
         command++)
        fprintf(out, "  %-9s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`clserve COMMAND --help` describes one.\n", out);
    cli_print_common_options(out);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"version", no_argument, NULL, 'v'}, {"help", no_argument, NULL, 'h'}, {0}};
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
    for (const struct cli_command *const *command = commands_start; command != commands_stop;
         command++)
        if (!strcmp((*command)->name, argv[optind]))
            cli_running = *command;
    if (!cli_running)
        cli_usage_error("unknown command \"%s\"", argv[optind]);
    int first = optind;
    optind = 0;
    int status = cli_running->main(argc - first, argv + first);
    if ((fflush(stdout) || ferror(stdout)) && !status)
        status = cli_report(fail(CLS_E_SYSTEM, "cannot write to stdout: %s", strerror(errno)));
    return status;
}
