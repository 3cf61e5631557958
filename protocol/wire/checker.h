/* How clients, the supervisor and workers name the checker, a device that is never listed. */
#pragma once

#define CHECKER_NAME "checker"
#define CHECKER_DEVICE 255
/* With no terminal the debugger shows no prompt. It is sent this line, which is no command, and its
 * complaint shows that it waits for the next. */
#define DEBUGGER_PROMPT "<prompt>"
