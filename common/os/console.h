/* What a command needs of the system that a library must leave alone. */
#pragma once

/* Call it first. From then on the arguments are UTF-8, as is what a console is sent, and bytes pass
 * through the standard streams unchanged. */
void console_begin(int *argc, char ***argv);

/* Until console_unwatch, Ctrl-C first calls `clean_up` on another thread, and then ends the process
 * as it would have. Where Ctrl-C is ignored, this does nothing. */
void console_watch(void (*clean_up)(void *), void *argument);
/* Does not return if Ctrl-C has come. */
void console_unwatch(void);
