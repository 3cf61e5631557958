/* Child processes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define MAX_SHELL_DESCRIPTORS 8

typedef pid_t process_id; /* 0: none */

/* Starts the shell with these arguments, which end in NULL, and with `descriptors` as its 0, 1, 2
 * and so on. It leads a process group of its own, which signals from the keyboard do not reach.
 * Returns 0 or an errno value. */
int process_start_shell(process_id *child, const char *const *words, const int *descriptors,
                        int count);
/* Waits for its end, and leaves it to be reaped. */
void process_await_end(process_id child, uint64_t deadline);
/* Returns its exit status, or -1 if it has none yet. Once it has ended, `child` is 0. */
int process_reap(process_id *child);
/* Ends the child's process group. The child is still to be reaped. */
void process_terminate(process_id child);

/* How many shared libraries this process has unloaded so far. */
uint64_t process_unload_count(void);
