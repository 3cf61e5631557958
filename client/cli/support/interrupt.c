/* Ctrl-C for a command with a named session, whose kernel would otherwise outlive it. */
#include "cli.h"

#include <signal.h>
#include <stdatomic.h>

static sigset_t interrupt;
static atomic_bool waiting;

static void *await_interrupt(void *session) {
    int signal_number;
    sigwait(&interrupt, &signal_number);
    if (!waiting)
        return NULL;
    cls_session_abort(session);
    cli_note("interrupted, which ended the session \"%s\"", cli_connect_options.name);
    pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    (void)raise(SIGINT);
    return NULL;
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
    pthread_t thread;
    struct sigaction action;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    waiting = true;
    bool watches = cli_connect_options.name && !sigaction(SIGINT, NULL, &action) &&
                   action.sa_handler != SIG_IGN && !thread_start(&thread, await_interrupt, session);
    if (watches)
        pthread_sigmask(SIG_BLOCK, &interrupt, NULL);
    cls_status status = wait_unheld(session, event, seconds);
    if (watches) {
        waiting = false;
        pthread_kill(thread, SIGINT);
        pthread_join(thread, NULL);
        pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
    }
    struct error error = *thread_error();
    if (cli_connect_options.name && !cls_event_is_done(event))
        cls_session_abort(session);
    *thread_error() = error;
    return status;
}
