/* The terminal. It is lent to a child that has its own process group, as a shell does for a job. */
#pragma once

#include "process.h"

#include <stdbool.h>

/* Leaves them as they are if the standard output is no terminal, or does not say. */
void terminal_measure(unsigned *rows, unsigned *columns);

/* False on Windows, where a child takes the console without asking, and the calls below do nothing.
 */
extern const bool terminal_is_lent_on_request;

/* Start it zeroed. */
struct terminal_loan {
    bool is_wanted; /* the child has been stopped for using the terminal */
    bool is_lent;
    int fd;
};

/* Call it often, to keep `is_wanted` up to date. While the child has the terminal, Ctrl-Z stops
 * the child, and this passes that on to the program. */
void terminal_watch(struct terminal_loan *loan, process_id child);
/* Lets the child go on, with the terminal. False if the program does not have it now. */
bool terminal_lend(struct terminal_loan *loan, process_id child);
/* If Ctrl-C has ended the child meanwhile, this passes it on to the program. Call it before the
 * child is reaped. */
void terminal_take_back(struct terminal_loan *loan, process_id child);
