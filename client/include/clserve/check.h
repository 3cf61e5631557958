/* Running kernels under a checker.
 *
 * A session opened with CLS_CONNECT_CHECK, or with CLSERVE_CHECK=1 in the environment, runs on the
 * Oclgrind simulator in place of a device. A faulty launch still succeeds, so that its results can
 * be looked at; what the checker found has arrived by the time the launch completes. */
#ifndef CLSERVE_CHECK_H
#define CLSERVE_CHECK_H

#include <clserve/arrays.h>

/* One fault, with its repeats folded. The library allocates these, and later releases may add
 * members. No string is NULL. */
typedef struct cls_finding {
    /* "bounds", "overrun", "race", "divergence", "uninitialised" or "other" */
    const char *kind;
    const char *kernel;
    const char *file;
    size_t line, column;  /* from 1; 0 if unknown */
    const char *argument; /* the parameter or variable, or "" */
    const char *message;  /* what happened the first time */
    const char *advice;   /* why that is wrong, and the usual fix */
    const char *text;     /* all of this with the source line, for a person; ends in a newline */
    bool has_item;        /* false where a whole work-group is at fault */
    size_t item[3];       /* the work-item's global id */
    size_t group[3];
    uint64_t count; /* how often, in the launch that first showed it */
} cls_finding;

/* Waits for the default queue. CLS_E_CHECK if the session has any finding; cls_error() then has
 * their text. CLS_E_INVALID if the session is not on the checker. */
CLS_API cls_status cls_check_finish(cls_session *session);
/* The session's findings so far, oldest first. A fault is listed once, however many launches show
 * it. */
CLS_API size_t cls_check_count(cls_session *session);
/* NULL past the last. Lives as long as the session. */
CLS_API const cls_finding *cls_check_finding(cls_session *session, size_t index);

/* The simulator is slow, so of a launch with more work-items than this it runs only the first and
 * the last work-group. */
#define CLS_CHECK_SAMPLE_ABOVE 65536
/* Changes that number for launches that have not started; 0 runs every launch in full, as
 * CLSERVE_CHECK=all does. */
CLS_API cls_status cls_check_sample_above(cls_session *session, uint64_t work_items);
/* How many launches were sampled. What they wrote is incomplete. */
CLS_API uint64_t cls_check_sampled(cls_session *session);

#endif
