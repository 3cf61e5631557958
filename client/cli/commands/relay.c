/* clserve relay */
#include "client/cli/support/cli.h"
#include "client/core/core.h"
#include "common/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BULK_BYTES (32 * KIB)
/* Linux gives a user 64 MiB of pipes, which holds these for the default sessions_per_user. */
#define PIECE_BYTES (256 * KIB)
#define SSH_PIPE_BYTES (512 * KIB)

/* One direction. The bytes go by reference through a pipe of the relay's own. */
struct course {
    int from, to, pipe[2];
};

/* Any of the descriptors may be non-blocking. False if `other` hangs up while this waits. */
static bool await(int fd, short events, int other) {
    struct pollfd watched[] = {{.fd = fd, .events = events}, {.fd = other}};
    if (errno != EAGAIN && errno != EINTR)
        return false;
    poll(watched, COUNT_OF(watched), -1);
    return watched[0].revents || !watched[1].revents;
}

static bool course_open(struct course *course, int from, int to) {
    *course = (struct course){.from = from, .to = to};
    return !pipe2(course->pipe, O_CLOEXEC);
}

/* With pipes of the usual size, sshd and the relay spend a transfer waking each other. */
static void enlarge(const struct course *course) {
    fcntl(course->pipe[0], F_SETPIPE_SZ, (int)PIECE_BYTES);
    fcntl(course->from, F_SETPIPE_SZ, (int)SSH_PIPE_BYTES);
    fcntl(course->to, F_SETPIPE_SZ, (int)SSH_PIPE_BYTES);
}

static bool drain(const struct course *course, size_t size) {
    while (size) {
        ssize_t sent = splice(course->pipe[0], NULL, course->to, NULL, size, 0);
        if (sent < 0 && !await(course->to, POLLOUT, -1))
            return false;
        size -= (size_t)GREATER(sent, 0);
    }
    return true;
}

static void carry(const struct course *course) {
    bool wide = false;
    for (ssize_t got; (got = splice(course->from, NULL, course->pipe[1], NULL, PIECE_BYTES, 0));) {
        if (got < 0 ? !await(course->from, POLLIN, course->to) : !drain(course, (size_t)got))
            return;
        if (!wide && (wide = got >= (ssize_t)BULK_BYTES))
            enlarge(course);
    }
}

static void *carry_requests(void *argument) {
    const struct course *course = argument;
    carry(course);
    shutdown(course->to, SHUT_WR);
    return NULL;
}

static cls_status open_local_daemon(struct transport *transport) {
    const char *given = cli_connect_options.url;
    char *url = given ? strdup(given) : transport_default_url();
    cls_status status;
    if (!url)
        status = fail_no_memory();
    else if (strncmp(url, "unix://", strlen("unix://")) != 0)
        status =
            fail(CLS_E_ADDRESS, "relay needs a unix:// address on its own machine, not %s", url);
    else
        status = transport_open(transport, url, "", NEVER);
    free(url);
    return status;
}

static int relay_main(int argc, char **argv) {
    static struct transport transport;
    static struct course up, down;
    if (cli_next_option(argc, argv, "", NULL) != -1 || optind < argc)
        cli_usage_error("relay takes no arguments");
    if (isatty(STDOUT_FILENO))
        cli_usage_error("relay is for ssh:// clients to start, without a terminal");
    signal(SIGPIPE, SIG_IGN);
    pthread_t requests;
    cls_status status = open_local_daemon(&transport);
    if (!status && (!course_open(&up, STDIN_FILENO, transport.stream->fd) ||
                    !course_open(&down, transport.stream->fd, STDOUT_FILENO)))
        status = fail(CLS_E_SYSTEM, "cannot create a pipe: %s", strerror(errno));
    if (status || (status = thread_start(&requests, carry_requests, &up)))
        return cli_report(status);
    if (write(down.pipe[1], RELAY_MARK, strlen(RELAY_MARK)) > 0 && drain(&down, strlen(RELAY_MARK)))
        carry(&down);
    return EXIT_OK;
}

const struct cli_command command_relay = {
    "relay", "join stdin and stdout to the daemon, for ssh://",
    "usage: clserve relay\n\n"
    "Joins stdin and stdout to the daemon on this machine. A client with an ssh:// address\n"
    "starts it through ssh.\n",
    relay_main, TAKES_URL};
