/* clserve exec */
#include "checking.h"
#include "client/cli/support/cli.h"
#include "common/os/process.h"
#include "common/os/system.h"
#include "local.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* As a shell's. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static cls_status find_icd(char **icd) {
    if (!system_icd_file)
        return fail(CLS_E_UNSUPPORTED, "this system's OpenCL takes no other drivers, so there is "
                                       "no ICD for it; use the C library or Python");
    if (!(*icd = system_find_icd()))
        return fail(CLS_E_NOT_FOUND,
                    "%s is missing from clserve's library folder; it is built only where the "
                    "OpenCL headers are installed",
                    system_icd_file);
    return CLS_OK;
}

static cls_status direct_loader(const char *icd, bool with_local) {
    struct buffer folder = {0};
    cls_status status = with_local ? local_write_vendors(icd, &folder) : CLS_OK;
    if (!status && !system_direct_loader(icd, with_local ? buffer_text(&folder) : NULL))
        status = fail(CLS_E_SYSTEM, "cannot show the ICD to the program: %s", strerror(errno));
    buffer_release(&folder);
    return status;
}

/* The option replaces both variables. */
static int set_token(const char *token) {
    return unsetenv("CLSERVE_TOKEN") || unsetenv("CLSERVE_TOKENS") ||
           setenv(tokens_are_paired(token) ? "CLSERVE_TOKENS" : "CLSERVE_TOKEN", token, 1);
}

static cls_status set_options(void) {
    const cls_connect_options *options = &cli_connect_options;
    char wait[32];
    snprintf(wait, sizeof wait, "%g", options->wait);
    bool failed =
        (options->device && setenv("CLSERVE_DEVICE", options->device, 1)) ||
        (options->token && set_token(options->token)) ||
        (options->flags & CLS_CONNECT_LOW_PRIORITY && setenv("CLSERVE_PRIORITY", "low", 1)) ||
        (options->wait && setenv("CLSERVE_WAIT", wait, 1));
    return failed ? fail_no_memory() : CLS_OK;
}

static cls_status set_url(struct url_list *list) {
    const char *given = cli_connect_options.url;
    char *url = given && *given ? strdup(given) : transport_default_url();
    cls_status status =
        url && !setenv("CLSERVE_URL", url, 1) ? url_list_parse(list, url) : fail_no_memory();
    free(url);
    return status;
}

static void check_local(const struct url_list *list, bool checks) {
    if (checks || settings_ask_for_checker())
        cli_usage_error("the checker cannot see kernels on this machine's own drivers; take "
                        "`local` out of the list");
    if (!list->count && cli_connect_options.device)
        cli_usage_error("--device chooses among a daemon's devices, and `local` is no daemon");
}

static cls_status set_environment(const char *icd, bool checks) {
    struct url_list list = {0};
    cls_status status = set_url(&list);
    if (!status && list.has_local)
        check_local(&list, checks);
    if (!status)
        status = direct_loader(icd, list.has_local);
    url_list_release(&list);
    return status ? status : set_options();
}

static int exec_main(int argc, char **argv) {
    static const struct option options[] = {{"check", optional_argument, NULL, 'c'}, {0}};
    const char *mode = NULL;
    char *icd = NULL;
    while (cli_next_option(argc, argv, "+", options) == 'c')
        mode = check_parse_mode(optarg);
    if (optind == argc)
        cli_usage_error("exec needs a program to run");
    bool is_ready = !find_icd(&icd) && !set_environment(icd, mode);
    free(icd);
    if (!is_ready)
        return cli_report(thread_error()->code);
    if (mode)
        return check_exec(argv + optind, mode);
    int problem = process_replace(argv + optind);
    cli_report(fail(CLS_E_SYSTEM, "cannot run %s: %s", argv[optind], strerror(problem)));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct cli_command command_exec = {
    "exec", "run an unmodified OpenCL program on the daemon's devices",
    "usage: clserve exec [--check[=all]] -- PROGRAM [ARGUMENT]...\n\n"
    "Runs PROGRAM with the daemon's devices as its only OpenCL devices, and exits with its\n"
    "status. With --device, it sees only that device. --url A,B,local shows it the devices of\n"
    "several daemons, and this machine's own.\n\n"
    "  --check[=all]   run on the checker and report faults in kernels; all: never sample\n",
    exec_main, RUNS_KERNELS | TAKES_URL_LIST};
