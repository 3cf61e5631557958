/* The prefix's standard streams are the only way to a daemon that may be on another node, and they
 * must outlast any one login. So the keeper holds them, and stands in for the daemon on a local
 * socket: each caller becomes a channel to a relay beside the daemon. */
#include "keeper.h"

#include "common/os/clock.h"
#include "prefixed.h"
#include "protocol/transport/mux.h"
#include "relay.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTENER STDIN_FILENO
#define MAX_WAITING 1024
#define ASK_EVERY SECOND
#define ASK_SECONDS 5
#define EXIT_SECONDS 10
#define TICK (200 * MILLISECOND)

static struct {
    const struct on_demand *daemon;
    struct prefixed child;
    ino_t socket_inode;
    int waiting[MAX_WAITING]; /* callers, until the relay has started */
    size_t waiting_count;
    atomic_bool has_callers, last_caller_was_alone, has_stopped_listening;
} keeper;

static int take_caller(void) {
    return accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

/* 0 if there is none. */
static ino_t inode_of_socket(void) {
    struct stat file;
    return stat(keeper.daemon->socket, &file) ? 0 : file.st_ino;
}

static bool is_reachable(void) {
    return inode_of_socket() == keeper.socket_inode;
}

static void stop_listening(void) {
    if (!atomic_exchange(&keeper.has_stopped_listening, true) && is_reachable())
        unlink(keeper.daemon->socket);
}

static bool wants_to_resume(int fd) {
    char bytes[MAX_GREETING_BYTES];
    uint32_t size = 0;
    ssize_t got = recv(fd, bytes, sizeof bytes, MSG_PEEK);
    if (got > (ssize_t)sizeof size)
        memcpy(&size, bytes, sizeof size);
    msgpack_zone *zone = size && size <= got - sizeof size ? msgpack_zone_new(KIB) : NULL;
    if (!zone)
        return false;
    struct message message;
    struct error ignored;
    bool resumes =
        !message_decode((struct bytes){bytes + sizeof size, size}, zone, &message, &ignored) &&
        message.op == OP_hello && message.as.hello.attempt;
    msgpack_zone_free(zone);
    return resumes;
}

/* Its session has ended with an earlier allocation, which it should hear without queueing first. */
static void refuse_to_resume(int fd) {
    struct buffer log = {0};
    on_demand_read_log(keeper.daemon, &log);
    (void)fail(CLS_E_DISCONNECTED,
               "the daemon under CLSERVE_SSH_PREFIX has ended, and with it the session and its "
               "arrays%s%s",
               log.size ? ": " : "", buffer_text(&log));
    buffer_release(&log);
    relay_refuse(fd);
}

static void update_waiting(void) {
    for (int fd; keeper.waiting_count < MAX_WAITING && (fd = take_caller()) >= 0;)
        keeper.waiting[keeper.waiting_count++] = fd;
    for (size_t i = keeper.waiting_count; i--;) {
        int fd = keeper.waiting[i];
        if (socket_wait(fd, SOCKET_END, 0) > 0)
            close(fd);
        else if (wants_to_resume(fd))
            refuse_to_resume(fd);
        else
            continue;
        keeper.waiting[i] = keeper.waiting[--keeper.waiting_count];
    }
}

/* An allocation that nobody waits for any more is given up. */
static bool is_still_wanted(void) {
    update_waiting();
    if (keeper.waiting_count)
        return true;
    int lock = on_demand_lock(keeper.daemon);
    update_waiting();
    if (!keeper.waiting_count)
        stop_listening();
    descriptor_close(lock);
    return keeper.waiting_count;
}

static cls_status start_relay(void) {
    struct prefixed *child = &keeper.child;
    update_waiting();
    if (keeper.waiting_count) /* for its greeting */
        socket_wait(keeper.waiting[0], SOCKET_READ, clock_after(ASK_SECONDS));
    while (is_still_wanted()) {
        if ((!child->process && prefixed_start(child, keeper.daemon)) ||
            prefixed_await_relay(child, clock_now() + TICK))
            return thread_error()->code;
        if (child->has_relay)
            return CLS_OK;
    }
    return fail(CLS_E_CANCELLED, "nobody waits for the daemon");
}

static bool is_unneeded(const struct settings *settings) {
    struct kept_message *reply = NULL;
    cls_status status = supervisor_ask(settings, OP_status, &(struct msg_status){.brief = true},
                                       OP_daemon_status, clock_after(ASK_SECONDS), &reply);
    bool says_so = !status && reply->message.as.daemon_status.unneeded;
    message_destroy(reply);
    return says_so && keeper.last_caller_was_alone;
}

/* No caller can come while the lock is held, and those before have been accepted when the answer
 * is here. The lock then stays until the allocation has ended. */
static void *leave_when_unneeded(void *settings) {
    for (;;) {
        clock_sleep_until(clock_now() + ASK_EVERY);
        int lock = keeper.has_callers ? -1 : on_demand_lock(keeper.daemon);
        if (lock >= 0 && (!is_reachable() || is_unneeded(settings)))
            break;
        descriptor_close(lock);
    }
    stop_listening();
    socket_shut(keeper.child.output, SOCKET_READ);
    return NULL;
}

static ssize_t read_trunk(struct stream *trunk, void *bytes, size_t size) {
    return socket_receive(keeper.child.output, bytes, size);
}

static ssize_t write_trunk(struct stream *trunk, const struct iovec *parts, int count) {
    return socket_send(keeper.child.input, parts->iov_base, parts->iov_len);
}

static void carry_callers(void) {
    struct stream trunk = {read_trunk, write_trunk, keeper.child.output};
    struct mux mux = {.trunk = &trunk, .output_fd = keeper.child.input, .passes_on_losses = true};
    buffer_append(&mux.out, MUX_PREAMBLE, strlen(MUX_PREAMBLE));
    while (keeper.waiting_count)
        mux_open(&mux, keeper.waiting[--keeper.waiting_count]);
    while (mux.state == MUX_OPEN) {
        struct socket_watch others[] = {{LISTENER, SOCKET_READ},
                                        {keeper.child.messages, SOCKET_READ}};
        keeper.has_callers = mux.channel_count;
        mux_step(&mux, others, COUNT_OF(others), NEVER);
        for (int fd; others[0].is_ready && (fd = take_caller()) >= 0;) {
            keeper.last_caller_was_alone = !mux.channel_count;
            mux_open(&mux, fd);
        }
        if (others[1].is_ready)
            prefixed_pass_messages_on(&keeper.child);
    }
    stop_listening();
    socket_shut(keeper.child.input, SOCKET_WRITE);
    while (mux.channel_count)
        mux_step(&mux, NULL, 0, NEVER);
    mux_release(&mux);
}

/* sshd keeps a login open for as long as anything holds its standard error. */
static void leave_the_login(void) {
    prefixed_pass_messages_on(&keeper.child);
    keeper.child.said.size = 0;
    int log = on_demand_open_log(keeper.daemon);
    dup2(log < 0 ? STDOUT_FILENO : log, STDERR_FILENO);
    descriptor_close(log);
}

static cls_status serve(void) {
    static struct settings settings;
    pthread_t thread;
    cls_connect_options options = {.size = sizeof options, .url = keeper.daemon->url};
    if (settings_init(&settings, &options) || start_relay() ||
        thread_start(&thread, leave_when_unneeded, &settings))
        return thread_error()->code;
    leave_the_login();
    carry_callers();
    return prefixed_await_end(&keeper.child, clock_after(EXIT_SECONDS));
}

int keeper_run(const struct on_demand *daemon) {
    keeper.daemon = daemon;
    keeper.socket_inode = inode_of_socket();
    serve();
    stop_listening();
    update_waiting();
    while (keeper.waiting_count)
        relay_refuse(keeper.waiting[--keeper.waiting_count]);
    if (keeper.child.process)
        process_terminate(keeper.child.process);
    return EXIT_OK;
}
