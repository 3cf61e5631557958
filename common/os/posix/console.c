/* A command's start and Ctrl-C, on POSIX. */
#include "common/os/console.h"

#include "common/os/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

static struct {
    void (*clean_up)(void *);
    sigset_t interrupt;
    pthread_t thread;
    atomic_bool is_on;
} watch;

void console_begin(int *argc, char ***argv) {}

static void *await_interrupt(void *argument) {
    int signal_number;
    sigwait(&watch.interrupt, &signal_number);
    if (!watch.is_on)
        return NULL;
    watch.clean_up(argument);
    pthread_sigmask(SIG_UNBLOCK, &watch.interrupt, NULL);
    (void)raise(SIGINT);
    return NULL;
}

void console_watch(void (*clean_up)(void *), void *argument) {
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) || action.sa_handler == SIG_IGN)
        return;
    sigemptyset(&watch.interrupt);
    sigaddset(&watch.interrupt, SIGINT);
    watch.clean_up = clean_up;
    watch.is_on = true;
    if (thread_start_masked(&watch.thread, await_interrupt, argument))
        watch.is_on = false;
    else
        pthread_sigmask(SIG_BLOCK, &watch.interrupt, NULL);
}

void console_unwatch(void) {
    if (!atomic_exchange(&watch.is_on, false))
        return;
    pthread_kill(watch.thread, SIGINT);
    pthread_join(watch.thread, NULL);
    pthread_sigmask(SIG_UNBLOCK, &watch.interrupt, NULL);
}
