/* Child processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_SHELL_DESCRIPTORS 8

/* A process's number, or on Windows its handle, which fits in 32 bits. 0: none. */
typedef int process_id;

/* Starts the shell with these arguments, which end in NULL, and with `descriptors` as its 0, 1, 2
 * and so on. It leads a process group of its own, which signals from the keyboard do not reach.
 * Returns 0 or an errno value. Windows has no such call. */
int process_start_shell(process_id *child, const char *const *words, const int *descriptors,
                        int count);

/* Sockets that lead to a command. */
struct process_streams {
    int input, output, messages;
    int lifeline; /* until a line is sent here, the command ends when this process does */
};

/* Starts the user's `command`, which is the shell's text or on Windows a command line, with these
 * further arguments, which end in NULL and reach it unchanged. Signals from the keyboard do not
 * reach it. Returns 0 or an errno value. Close the streams either way. */
int process_start_command(process_id *child, const char *command, const char *const *arguments,
                          struct process_streams *streams);
/* Waits for its end, and leaves it to be reaped. */
void process_await_end(process_id child, uint64_t deadline);
/* Returns its exit status, or -1 if it has none yet. Once it has ended, `child` is 0. */
int process_reap(process_id *child);
/* Ends the child's process group. The child is still to be reaped. */
void process_terminate(process_id child);

/* Runs the program, from PATH, in this one's place. Returns only an errno value. */
int process_replace(char **argv);
/* Runs the program, from PATH, and calls `tick` often until it has ended and once after. Ctrl-C
 * goes to the program. Returns 0 or an errno value. `status` is as a shell would give it. */
int process_follow(char **argv, void (*tick)(void *), void *argument, int *status);

/* How many shared libraries this process has unloaded so far. */
uint64_t process_unload_count(void);
