/* Child processes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef pid_t process_id; /* 0: none */

/* Starts the shell with these arguments, which end in NULL. It has `data` as its input and output,
 * and `messages` as its standard error. Returns 0 or an errno value. */
int process_start_shell(process_id *child, const char *const *words, int data, int messages);
/* Returns its exit status, or -1 if that is not known by the deadline. Once it has ended, `child`
 * is 0. */
int process_reap(process_id *child, uint64_t deadline);
void process_terminate(process_id child);

/* How many shared libraries this process has unloaded so far. */
uint64_t process_unload_count(void);
