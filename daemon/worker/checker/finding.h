/* Puts Oclgrind's reports into the user's own terms, and sends them. */
#pragma once

#include "daemon/worker/requests/program.h"

/* What the checker knows of one argument of a launch. */
struct checked_argument {
    cl_mem memory;   /* or NULL */
    uint64_t buffer; /* Oclgrind's number for it; 0 if unknown */
    uint64_t start, size;
};

struct checked_launch {
    const struct kernel *kernel;
    const struct checked_argument *arguments;
    cl_uint dims;
    bool uses_local_memory;
    bool has_read_outside; /* set by checker_send_findings */
};

/* Sends a `finding` for each fault that has been logged, and that the session has not yet seen. */
void checker_send_findings(struct session *session, struct checked_launch *launch);
