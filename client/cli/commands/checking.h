/* The commands' side of the checker: --check and --debug. */
#pragma once

#include "client/cli/support/cli.h"

/* `value` is the optional value of --check. Returns "1" or "all", as for CLSERVE_CHECK, or exits.
 */
const char *check_parse_mode(const char *value);
/* Runs the program on the checker and prints its findings. Returns the program's exit status, or
 * EXIT_FAILED in place of 0 if there were findings. */
int check_exec(char **argv, const char *mode);
/* Prints the session's findings that have not been printed yet. */
void check_print_findings(cls_session *session);
