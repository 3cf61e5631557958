/* A daemon and a relay beside it, run under the user's prefix, such as srun. */
#pragma once

#include "common/os/process.h"
#include "on_demand.h"

/* Start it zeroed. It lasts as long as the process. */
struct prefixed {
    process_id process;
    int input, output, messages; /* sockets that lead to its standard streams */
    bool has_relay;              /* which awaits its first bytes */
    struct buffer prefix;
    struct buffer printed, said; /* the ends of its output and of its messages */
};

cls_status prefixed_start(struct prefixed *child, const struct on_demand *daemon);
/* Waits for more of its output, or the deadline. Fails once it has ended. */
cls_status prefixed_await_relay(struct prefixed *child, uint64_t deadline);
/* Copies what it has said to standard error. */
void prefixed_pass_messages_on(struct prefixed *child);
/* Returns the failure that its end is to those who still need it. */
cls_status prefixed_await_end(struct prefixed *child, uint64_t deadline);
