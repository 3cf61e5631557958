/* clserve exec */
#include "checking.h"
#include "client/cli/support/cli.h"
#include "client/core/core.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ICD_FILE "libclserve-icd.so"
/* As a shell's. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* The library's folder is `lib` in a build tree, and whatever was configured in an installed one.
 */
static cls_status find_icd(char *found) {
    static const char *const folders[] = {CLSERVE_LIBDIR, "lib"};
    char own[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        return fail(CLS_E_SYSTEM, "cannot tell where clserve is installed: %s", strerror(errno));
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        bool absolute = *folders[i] == '/';
        snprintf(path, sizeof path, "%s%s%s/" ICD_FILE, absolute ? "" : own, absolute ? "" : "/../",
                 folders[i]);
        if (realpath(path, found))
            return CLS_OK;
    }
    return fail(CLS_E_NOT_FOUND,
                "%s is missing; it is built only where the OpenCL headers are installed", path);
}

/* ocl-icd follows the first variable and the Khronos loader the second. Together they also hide the
 * machine's own drivers. */
static cls_status set_environment(const char *icd) {
    const cls_connect_options *options = &cli_connect_options;
    char *url = transport_default_url(), wait[32];
    snprintf(wait, sizeof wait, "%g", options->wait);
    bool failed =
        !url || setenv("OCL_ICD_VENDORS", icd, 1) || setenv("OCL_ICD_FILENAMES", icd, 1) ||
        setenv("CLSERVE_URL", options->url ? options->url : url, 1) ||
        (options->device && setenv("CLSERVE_DEVICE", options->device, 1)) ||
        (options->token && setenv("CLSERVE_TOKEN", options->token, 1)) ||
        (options->flags & CLS_CONNECT_LOW_PRIORITY && setenv("CLSERVE_PRIORITY", "low", 1)) ||
        (options->wait && setenv("CLSERVE_WAIT", wait, 1));
    free(url);
    return failed ? fail_no_memory() : CLS_OK;
}

static int exec_main(int argc, char **argv) {
    static const struct option options[] = {{"check", optional_argument, NULL, 'c'}, {0}};
    const char *mode = NULL;
    char icd[PATH_MAX];
    while (cli_next_option(argc, argv, "+", options) == 'c')
        mode = check_parse_mode(optarg);
    if (optind == argc)
        cli_usage_error("exec needs a program to run");
    if (find_icd(icd) || set_environment(icd))
        return cli_report(thread_error()->code);
    if (mode)
        return check_exec(argv + optind, mode);
    execvp(argv[optind], argv + optind);
    int problem = errno;
    cli_report(fail(CLS_E_SYSTEM, "cannot run %s: %s", argv[optind], strerror(problem)));
    return problem == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct cli_command command_exec = {
    "exec", "run an unmodified OpenCL program on the daemon's devices",
    "usage: clserve exec [--check[=all]] -- PROGRAM [ARGUMENT]...\n\n"
    "Runs PROGRAM with the daemon's devices as its only OpenCL devices, and exits with its\n"
    "status. With --device, it sees only that device.\n\n"
    "  --check[=all]   run on the checker and report faults in kernels; all: never sample\n",
    exec_main, RUNS_KERNELS};
