/* --debug: steps through a kernel on the checker. */
#pragma once

#include "client/cli/support/cli.h"

/* Call before connecting. */
void debugger_listen(void);
/* Gives a context whose launches stop in the debugger. */
cls_status debugger_open(cls_session *session, cls_context **context);
/* Call just before the launch, with the source that was built. */
cls_status debugger_arm(cls_session *session, const char *source, const cls_build_options *build);
/* Passes commands from stdin until the launch is done, and returns its result. */
cls_status debugger_follow(cls_session *session, cls_event *launch);
