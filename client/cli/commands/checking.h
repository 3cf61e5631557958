/* The commands' side of the checker: --check and --debug. */
#pragma once

#include "cli.h"

/* `value` is the optional value of --check. Returns "1" or "all", as for CLSERVE_CHECK, or exits.
 */
const char *check_parse_mode(const char *value);
/* Runs the program on the checker and prints its findings. Returns the program's exit status, or
 * EXIT_FAILED in place of 0 if there were findings. */
int check_exec(char **argv, const char *mode);
/* Prints the session's findings that have not been printed yet. */
void check_print_findings(cls_session *session);

/* In debugger.c. Call before connecting. */
void debugger_listen(void);
/* Gives a context whose launches stop in the debugger. */
cls_status debugger_open(cls_session *session, cls_context **context);
/* Call just before the launch, with the source that was built. */
cls_status debugger_arm(cls_session *session, const char *source, const cls_build_options *build);
/* Passes commands from stdin until the launch is done, and returns its result. */
cls_status debugger_follow(cls_session *session, cls_event *launch);
