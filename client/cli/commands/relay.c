/* clserve relay */
#include "relay.h"

#include "client/cli/support/cli.h"
#include "client/core/core.h"
#include "common/os/clock.h"
#include "keeper.h"
#include "protocol/transport/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Linux gives a user 64 MiB of pipes. */
#define SSH_PIPE_BYTES (512 * KIB)
/* When sshd ends, it closes the relay's input and output within this of each other. */
#define SSHD_EXIT (500 * MILLISECOND)

static struct settings settings;
/* Unless it is NULL, the daemon is started for any channel that finds it gone. */
static const struct on_demand *own_daemon;
/* Made at the start, so that a missing daemon fails the login. The first channel takes it. */
static int first_socket = -1;

/* -1 sets the thread's error. */
static int open_daemon(void) {
    struct transport transport;
    if (own_daemon)
        return on_demand_connect(own_daemon, &(bool){false});
    return transport_open(&transport, &settings, NEVER) ? -1 : transport.stream->fd;
}

void relay_refuse(int fd) {
    struct msg_error refusal = error_to_message(thread_error(), true);
    struct buffer frame = {0};
    message_encode(&frame, OP_error, 0, &refusal, false);
    socket_send(fd, frame.data, frame.size);
    buffer_release(&frame);
    close(fd);
}

/* A socket that holds the thread's error. */
static int open_refusal(void) {
    int ends[2];
    if (socket_pair(ends))
        return -1;
    relay_refuse(ends[1]);
    return ends[0];
}

static int connect_channel(void) {
    int fd = first_socket >= 0 ? first_socket : open_daemon();
    first_socket = -1;
    return fd >= 0 ? fd : open_refusal();
}

static ssize_t read_input(struct stream *stream, void *bytes, size_t size) {
    return read(STDIN_FILENO, bytes, size);
}

static ssize_t write_output(struct stream *stream, const struct iovec *parts, int count) {
    return writev(STDOUT_FILENO, parts, count);
}

/* The beats let the client, and the TCP under sshd, notice a dead link. If the client has closed,
 * its channels end in good order. Otherwise they are just closed, which the daemon takes for a lost
 * link; see socket_was_lost. */
static void carry_channels(void) {
    struct stream trunk = {read_input, write_output, STDIN_FILENO};
    struct mux mux = {&trunk, STDOUT_FILENO, connect_channel};
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
        /* With pipes of the usual size, sshd and the relay spend a transfer waking each other. */
        fcntl(fd, F_SETPIPE_SZ, (int)SSH_PIPE_BYTES);
    }
    for (uint64_t beat_at = clock_after(MUX_BEAT_SECONDS); mux.state == MUX_OPEN;) {
        mux_step(&mux, NULL, 0, beat_at);
        if (clock_now() >= beat_at) {
            mux_beat(&mux);
            beat_at = clock_after(MUX_BEAT_SECONDS);
        }
    }
    bool client_has_closed = mux.state == MUX_ENDED && mux.channel_count &&
                             !socket_wait(STDOUT_FILENO, 0, clock_now() + SSHD_EXIT);
    while (client_has_closed && mux.channel_count)
        mux_step(&mux, NULL, 0, NEVER);
    mux_release(&mux);
}

/* Either descriptor may be non-blocking. */
static bool write_all(int fd, const char *bytes, size_t size) {
    for (ssize_t sent; size; bytes += sent, size -= (size_t)sent)
        if ((sent = write(fd, bytes, size)) < 0) {
            if (errno != EAGAIN)
                return false;
            socket_wait(fd, SOCKET_WRITE, NEVER);
            sent = 0;
        }
    return true;
}

static size_t read_some(int fd, char *bytes, size_t size) {
    ssize_t got;
    while ((got = read(fd, bytes, size)) < 0 && errno == EAGAIN)
        socket_wait(fd, SOCKET_READ, NEVER);
    return (size_t)GREATER(got, 0);
}

static void copy(int from, int to) {
    char bytes[256 * KIB];
    size_t size;
    do
        size = read_some(from, bytes, sizeof bytes);
    while (size && write_all(to, bytes, size));
}

static void *carry_requests(void *unused) {
    copy(STDIN_FILENO, first_socket);
    shutdown(first_socket, SHUT_WR);
    return NULL;
}

/* For a client that speaks the protocol straight away. */
static cls_status carry_one(const char *start, size_t size) {
    pthread_t requests;
    first_socket = connect_channel();
    write_all(first_socket, start, size);
    cls_status status = thread_start(&requests, carry_requests, NULL);
    if (!status)
        copy(first_socket, STDOUT_FILENO);
    return status;
}

/* Returns how many came before either side ended. */
static size_t read_start(char *start, size_t size) {
    struct socket_watch watched[] = {{STDIN_FILENO, SOCKET_READ}, {first_socket, SOCKET_END}};
    size_t have = 0;
    for (size_t got = 1; got && have < size; have += got) {
        socket_wait_for_any(watched, COUNT_OF(watched), NEVER);
        got = watched[0].is_ready ? read_some(STDIN_FILENO, start + have, size - have) : 0;
    }
    return have;
}

static cls_status use_standing_daemon(void) {
    if (strncmp(settings.options.url, "unix://", strlen("unix://")) != 0)
        return fail(CLS_E_ADDRESS, "relay needs a unix:// address on its own machine, not %s",
                    settings.options.url);
    return (first_socket = open_daemon()) < 0 ? thread_error()->code : CLS_OK;
}

static bool is_served(void) {
    cls_devices *devices;
    cls_status status = cls_devices_list(&settings.options, &devices);
    cls_devices_destroy(devices);
    return !status;
}

/* A daemon that an earlier login started comes first, since it has this account's work. */
static cls_status find_or_start_daemon(const struct on_demand *daemon) {
    if (!daemon->prefix && !on_demand_is_running(daemon) && is_served())
        return use_standing_daemon();
    own_daemon = daemon;
    if (daemon->prefix)
        return CLS_OK; /* its failures come later, and so through a channel */
    bool was_started;
    int fd = on_demand_connect(daemon, &was_started);
    if (fd < 0)
        return thread_error()->code;
    if (was_started)
        on_demand_announce(daemon->url);
    close(fd);
    return CLS_OK;
}

/* srun gives each task all of its input, and mixes their output. */
static cls_status serve_keeper(void) {
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    if (tasks && strcmp(tasks, "1") != 0)
        return fail(CLS_E_INVALID, "the prefix must start one task, not %s; give srun -n1", tasks);
    on_demand_announce(settings.options.url);
    return use_standing_daemon();
}

static cls_status carry(void) {
    const char *marks = own_daemon ? ON_DEMAND_MARK MUX_MARK RELAY_MARK : MUX_MARK RELAY_MARK;
    char start[sizeof MUX_PREAMBLE - 1];
    write_all(STDOUT_FILENO, marks, strlen(marks));
    size_t size = read_start(start, sizeof start);
    if (size < sizeof start || memcmp(start, MUX_PREAMBLE, size) != 0)
        return size ? carry_one(start, size) : CLS_OK;
    carry_channels();
    return CLS_OK;
}

static int relay_main(int argc, char **argv) {
    enum { PLAIN, START, KEEP, KEPT, PREFIX };
    static const struct option options[] = {{"start", no_argument, NULL, START},
                                            {"prefix", required_argument, NULL, PREFIX},
                                            {"keep", no_argument, NULL, KEEP},
                                            {"kept", no_argument, NULL, KEPT},
                                            {0}};
    static struct on_demand daemon;
    const char *prefix = NULL;
    int role = PLAIN;
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;) {
        if (option == PREFIX)
            prefix = optarg;
        else
            role = option;
    }
    if (optind < argc || (role == KEEP && !prefix))
        cli_usage_error("relay takes no arguments, and --keep needs --prefix");
    /* srun's unbuffered output is a terminal, which changes no bytes. */
    if (isatty(STDOUT_FILENO) && role != KEPT)
        cli_usage_error("relay is for ssh:// clients to start, without a terminal");
    signal(SIGPIPE, SIG_IGN);
    if (settings_init(&settings, &cli_connect_options) || on_demand_init(&daemon, prefix))
        return cli_report(thread_error()->code);
    if (role == KEEP)
        return keeper_run(&daemon);
    cls_status status;
    if (role == KEPT)
        status = serve_keeper();
    else if (role == START || prefix)
        status = find_or_start_daemon(&daemon);
    else
        status = use_standing_daemon();
    return cli_report(status ? status : carry());
}

const struct cli_command command_relay = {
    "relay", "join stdin and stdout to the daemon, for ssh://",
    "usage: clserve relay [--start | --prefix COMMAND]\n\n"
    "Joins stdin and stdout to the daemon on this machine. A client with an ssh:// address\n"
    "starts it through ssh.\n\n"
    "  --start            if no daemon serves this account, start one for it alone\n"
    "  --prefix COMMAND   use one that runs under this shell command, given with %XX escapes\n"
    "  --keep, --kept     the two ends of that command's input and output\n",
    relay_main, TAKES_URL};
