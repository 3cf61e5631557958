/* The prefix's standard streams are the only way to a daemon that may be on another node, and they
 * must outlast any one login. So the keeper holds them, and stands in for the daemon on a local
 * socket: each caller becomes a channel to a relay beside the daemon. */
#include "keeper.h"

#include "common/os/clock.h"
#include "common/os/process.h"
#include "protocol/transport/mux.h"
#include "relay.h"

#include <ctype.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LISTENER STDIN_FILENO
#define MAX_WAITING 1024
#define KEPT_BYTES 900 /* of the end of each kind of output */
#define ASK_EVERY SECOND
#define ASK_SECONDS 5
#define EXIT_SECONDS 10

static struct {
    const struct on_demand *daemon;
    struct buffer prefix;
    process_id child;
    int input, output, messages; /* sockets that lead to the child's standard streams */
    struct buffer said;          /* the end of its messages */
    int waiting[MAX_WAITING];    /* callers, until the relay has started */
    size_t waiting_count;
    atomic_bool has_callers, last_caller_was_alone, has_stopped_listening;
} keeper;

static void decode_prefix(const char *text) {
    for (; *text; text++) {
        bool is_escape = *text == '%' && isxdigit(text[1]) && isxdigit(text[2]);
        char byte = *text;
        if (is_escape) {
            byte = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        buffer_append(&keeper.prefix, &byte, 1);
    }
}

static cls_status start_child(void) {
    const struct on_demand *daemon = keeper.daemon;
    int *own[] = {&keeper.input, &keeper.output, &keeper.messages}, given[COUNT_OF(own)];
    int problem = 0;
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        int ends[2] = {-1, -1};
        problem = problem ? problem : socket_pair(ends);
        *own[i] = ends[0];
        given[i] = ends[1];
    }
    /* srun otherwise passes on only whole lines. */
    setenv("SLURM_UNBUFFEREDIO", "1", 1);
    struct buffer script = {0};
    buffer_printf(&script, "%s \"$@\"", buffer_text(&keeper.prefix));
    const char *words[] = {
        "sh",         "-c", buffer_text(&script), "sh",    daemon->clserved, "--on-demand",
        daemon->name, "--", daemon->clserve,      "relay", "--kept",         NULL};
    if (!problem)
        problem = script.failed ? ENOMEM : process_start_shell(&keeper.child, words, given, 3);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        descriptor_close(given[i]);
    buffer_release(&script);
    return problem ? fail(CLS_E_SYSTEM, "cannot start a shell: %s", strerror(problem)) : CLS_OK;
}

/* Keeps the end of what comes. Returns how much came; -1 at the end. */
static ssize_t collect(int fd, struct buffer *text) {
    char bytes[4 * KIB];
    ssize_t got = socket_receive(fd, bytes, sizeof bytes);
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? 0 : -1;
    buffer_drop_front(text, text->size - LESSER(text->size, KEPT_BYTES));
    buffer_append(text, bytes, (size_t)got);
    return text->failed ? -1 : got;
}

static void pass_messages_on(void) {
    struct buffer *said = &keeper.said;
    ssize_t got = 0;
    while (keeper.messages >= 0 && (got = collect(keeper.messages, said)) > 0)
        fwrite(said->data + said->size - got, 1, (size_t)got, stderr);
    if (got < 0) {
        close(keeper.messages);
        keeper.messages = -1;
    }
}

static int take_caller(void) {
    return accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void stop_listening(void) {
    if (!atomic_exchange(&keeper.has_stopped_listening, true))
        unlink(keeper.daemon->socket);
}

static void update_waiting(void) {
    for (size_t i = keeper.waiting_count; i--;)
        if (socket_wait(keeper.waiting[i], SOCKET_END, 0) > 0) {
            close(keeper.waiting[i]);
            keeper.waiting[i] = keeper.waiting[--keeper.waiting_count];
        }
    for (int fd; keeper.waiting_count < MAX_WAITING && (fd = take_caller()) >= 0;)
        keeper.waiting[keeper.waiting_count++] = fd;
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

static cls_status explain_end(void) {
    process_await_end(keeper.child, clock_after(1));
    pass_messages_on();
    struct buffer *said = &keeper.said;
    while (said->size && said->data[said->size - 1] == '\n')
        said->size--;
    return fail(CLS_E_SYSTEM, "the daemon under CLSERVE_SSH_PREFIX, `%s`, has ended%s%s",
                buffer_text(&keeper.prefix), said->size ? ": " : "", buffer_text(said));
}

static cls_status await_relay(void) {
    struct buffer printed = {0};
    cls_status status = CLS_OK;
    while (!status &&
           !(printed.size && memmem(printed.data, printed.size, RELAY_MARK, strlen(RELAY_MARK)))) {
        struct socket_watch watched[] = {{keeper.output, SOCKET_READ},
                                         {keeper.messages, SOCKET_READ}};
        socket_wait_for_any(watched, COUNT_OF(watched), clock_now() + 200 * MILLISECOND);
        pass_messages_on();
        if (collect(keeper.output, &printed) < 0)
            status = explain_end();
        else if (!is_still_wanted())
            status = fail(CLS_E_CANCELLED, "nobody waits for the daemon");
    }
    buffer_release(&printed);
    return status;
}

/* No caller can come while the lock is held, and those before have been accepted when the answer
 * is here. The lock then stays until the allocation has ended. */
static void *leave_when_unneeded(void *settings) {
    for (;;) {
        clock_sleep_until(clock_now() + ASK_EVERY);
        int lock = keeper.has_callers ? -1 : on_demand_lock(keeper.daemon);
        struct kept_message *reply = NULL;
        bool is_unneeded = lock >= 0 && !keeper.has_stopped_listening &&
                           !supervisor_ask(settings, OP_status, &(struct msg_status){.brief = true},
                                           OP_daemon_status, clock_after(ASK_SECONDS), &reply) &&
                           reply->message.as.daemon_status.unneeded && keeper.last_caller_was_alone;
        message_destroy(reply);
        if (is_unneeded)
            break;
        descriptor_close(lock);
    }
    stop_listening();
    socket_shut(keeper.output, SOCKET_READ);
    return NULL;
}

static ssize_t read_trunk(struct stream *trunk, void *bytes, size_t size) {
    return socket_receive(keeper.output, bytes, size);
}

static ssize_t write_trunk(struct stream *trunk, const struct iovec *parts, int count) {
    return socket_send(keeper.input, parts->iov_base, parts->iov_len);
}

static void carry_callers(void) {
    struct stream trunk = {read_trunk, write_trunk, keeper.output};
    struct mux mux = {.trunk = &trunk, .output_fd = keeper.input, .passes_on_losses = true};
    buffer_append(&mux.out, MUX_PREAMBLE, strlen(MUX_PREAMBLE));
    while (keeper.waiting_count)
        mux_open(&mux, keeper.waiting[--keeper.waiting_count]);
    while (mux.state == MUX_OPEN) {
        struct socket_watch others[] = {{LISTENER, SOCKET_READ}, {keeper.messages, SOCKET_READ}};
        keeper.has_callers = mux.channel_count;
        mux_step(&mux, others, COUNT_OF(others), NEVER);
        for (int fd; others[0].is_ready && (fd = take_caller()) >= 0;) {
            keeper.last_caller_was_alone = !mux.channel_count;
            mux_open(&mux, fd);
        }
        if (others[1].is_ready)
            pass_messages_on();
    }
    stop_listening();
    socket_shut(keeper.input, SOCKET_WRITE);
    while (mux.channel_count)
        mux_step(&mux, NULL, 0, NEVER);
    mux_release(&mux);
}

/* sshd keeps a login open for as long as anything holds its standard error. */
static void leave_the_login(void) {
    pass_messages_on();
    keeper.said.size = 0;
    int log = on_demand_open_log(keeper.daemon);
    dup2(log < 0 ? STDOUT_FILENO : log, STDERR_FILENO);
    descriptor_close(log);
}

static cls_status serve(void) {
    static struct settings settings;
    pthread_t thread;
    cls_connect_options options = {.size = sizeof options, .url = keeper.daemon->url};
    if (settings_init(&settings, &options) || start_child() || await_relay() ||
        thread_start(&thread, leave_when_unneeded, &settings))
        return thread_error()->code;
    leave_the_login();
    carry_callers();
    process_await_end(keeper.child, clock_after(EXIT_SECONDS));
    return explain_end();
}

int keeper_run(const struct on_demand *daemon) {
    keeper.daemon = daemon;
    decode_prefix(daemon->prefix);
    serve();
    stop_listening();
    update_waiting();
    while (keeper.waiting_count)
        relay_refuse(keeper.waiting[--keeper.waiting_count]);
    if (keeper.child)
        process_terminate(keeper.child);
    return EXIT_OK;
}
