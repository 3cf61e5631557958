/* Sends kernel printf to the client. */
#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Text past this much, while the client reads none, is dropped and counted. */
#define MAX_WAITING_TEXT (16 * MIB)

static void empty_pipe(struct print *print) {
    char bytes[64 * KIB];
    ssize_t got;
    for (int i = 0; i < 32 && (got = read(print->pipe, bytes, sizeof bytes)) > 0; i++) {
        if (print->text.size < MAX_WAITING_TEXT)
            buffer_append(&print->text, bytes, (size_t)got);
        else
            print->dropped += (size_t)got;
        print->waiting = true;
    }
}

static void *listen_to_pipe(void *argument) {
    struct session *session = argument;
    struct print *print = &session->print;
    for (struct pollfd pipe = {.fd = print->pipe, .events = POLLIN}; !(pipe.revents & POLLHUP);) {
        poll(&pipe, 1, -1);
        pthread_mutex_lock(&print->lock);
        empty_pipe(print);
        pthread_mutex_unlock(&print->lock);
        loop_wake(&session->loop);
    }
    return NULL;
}

cls_status print_init(struct session *session, struct error *error) {
    struct print *print = &session->print;
    int ends[2];
    pthread_t thread;
    pthread_mutex_init(&print->lock, NULL);
    setvbuf(stdout, NULL, _IONBF, 0);
    if (pipe2(ends, O_CLOEXEC) || dup2(ends[1], STDOUT_FILENO) < 0 || close(ends[1]) ||
        fcntl(print->pipe = ends[0], F_SETFL, O_NONBLOCK) ||
        (errno = pthread_create(&thread, NULL, listen_to_pipe, session)))
        return error_set(error, CLS_E_SYSTEM, "cannot capture printf: %s", strerror(errno));
    return CLS_OK;
}

void print_forward(struct session *session, bool all) {
    struct print *print = &session->print;
    if (!(all && print->possible) && !atomic_load_explicit(&print->waiting, memory_order_relaxed))
        return;
    pthread_mutex_lock(&print->lock);
    if (all)
        empty_pipe(print);
    if (link_unsent(session->client) < MAX_WAITING_TEXT) {
        if (print->dropped)
            buffer_printf(&print->text, "\n[clserve: %zu bytes of printf output were dropped]\n",
                          print->dropped);
        /* What a driver prints for its own reasons is no kernel's output. */
        if (print->text.size && print->possible)
            session_send(session, OP_print, 0,
                         &(struct msg_print){{print->text.data, print->text.size}});
        buffer_release(&print->text);
        print->dropped = 0;
        print->waiting = false;
    }
    pthread_mutex_unlock(&print->lock);
}

void print_reset(struct session *session) {
    struct print *print = &session->print;
    pthread_mutex_lock(&print->lock);
    empty_pipe(print);
    buffer_release(&print->text);
    print->dropped = 0;
    print->waiting = print->possible = false;
    pthread_mutex_unlock(&print->lock);
}
