/* clserve relay */
#include "cli.h"
#include "client/lib/transport.h"
#include "protocol/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PIECE_BYTES (256 * KIB)

/* Any of the descriptors may be non-blocking. False if `other` hangs up while this waits. */
static bool await(int fd, short events, int other) {
    struct pollfd watched[] = {{.fd = fd, .events = events}, {.fd = other}};
    if (errno != EAGAIN && errno != EINTR)
        return false;
    poll(watched, COUNT_OF(watched), -1);
    return watched[0].revents || !watched[1].revents;
}

static bool write_all(int fd, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = write(fd, bytes + done, size - done);
        if (sent < 0 && !await(fd, POLLOUT, -1))
            return false;
        done += (size_t)GREATER(sent, 0);
    }
    return true;
}

static void copy(int from, int to, char *piece) {
    for (ssize_t got; (got = read(from, piece, PIECE_BYTES));)
        if (got < 0 ? !await(from, POLLIN, to) : !write_all(to, piece, (size_t)got))
            return;
}

static void *carry_requests(void *argument) {
    static char piece[PIECE_BYTES];
    const struct stream *daemon = argument;
    copy(STDIN_FILENO, daemon->fd, piece);
    shutdown(daemon->fd, SHUT_WR);
    return NULL;
}

static cls_status connect_locally(struct transport *transport) {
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
    static char piece[PIECE_BYTES];
    if (cli_next_option(argc, argv, "", NULL) != -1 || optind < argc)
        cli_usage_error("relay takes no arguments");
    if (isatty(STDOUT_FILENO))
        cli_usage_error("relay is for ssh:// clients to start, without a terminal");
    signal(SIGPIPE, SIG_IGN);
    pthread_t requests;
    cls_status status = connect_locally(&transport);
    if (status || (status = thread_start(&requests, carry_requests, transport.stream)))
        return cli_report(status);
    if (write_all(STDOUT_FILENO, RELAY_MARK, strlen(RELAY_MARK)))
        copy(transport.stream->fd, STDOUT_FILENO, piece);
    return EXIT_OK;
}

CLI_COMMAND(
    relay, "join stdin and stdout to the daemon, for ssh://",
    "usage: clserve relay\n\n"
    "Joins stdin and stdout to the daemon on this machine. A client with an ssh:// address\n"
    "starts it through ssh.\n",
    relay_main);
