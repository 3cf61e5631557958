/* Ctrl-C for a command with a named session, whose kernel would otherwise outlive it. */
#include "cli.h"
#include "common/os/console.h"

static void end_session(void *session) {
    cls_session_abort(session);
    cli_note("interrupted, which ended the session \"%s\"", cli_connect_options.name);
}

/* Time for which the daemon holds the session back is not the kernel's. */
static cls_status wait_unheld(cls_session *session, cls_event *event, double seconds) {
    double excused = 0;
    for (;;) {
        cls_status status = cls_event_wait(event, seconds);
        if (status != CLS_E_TIMEOUT || cls_event_is_done(event))
            return status;
        struct error timeout = *thread_error();
        seconds = cls_session_held_seconds(session) - excused;
        excused += seconds;
        *thread_error() = timeout;
        if (seconds <= 0)
            return status;
    }
}

cls_status cli_wait_for_kernel(cls_session *session, cls_event *event, double seconds) {
    if (cli_connect_options.name)
        console_watch(end_session, session);
    cls_status status = wait_unheld(session, event, seconds);
    console_unwatch();
    struct error error = *thread_error();
    if (cli_connect_options.name && !cls_event_is_done(event))
        cls_session_abort(session);
    *thread_error() = error;
    return status;
}
