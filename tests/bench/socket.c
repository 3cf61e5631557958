/* What a bare TCP socket on loopback, or a bare ssh pipe, can do between two processes. */
#include "bench.h"

#include <arpa/inet.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PING_BYTES 64
#define BULK_REPEATS 5

static void send_all(int fd, const char *bytes, size_t size) {
    for (ssize_t sent; size; bytes += sent, size -= (size_t)sent)
        if ((sent = write(fd, bytes, size)) <= 0)
            give_up("the bare socket failed");
}

static void receive_all(int fd, char *bytes, size_t size) {
    for (ssize_t got; size; bytes += got, size -= (size_t)got)
        if ((got = read(fd, bytes, size)) <= 0)
            give_up("the bare socket failed");
}

_Noreturn void echo(int input, int output, const struct plan *plan) {
    char *kept = host_memory(plan->bulk_bytes), ping[PING_BYTES];
    for (size_t i = 0; i < plan->repeats; i++) {
        receive_all(input, ping, sizeof ping);
        send_all(output, ping, sizeof ping);
    }
    for (size_t i = 0; i < BULK_REPEATS; i++) {
        receive_all(input, kept, plan->bulk_bytes);
        send_all(output, ping, 1);
        receive_all(input, ping, 1);
        send_all(output, kept, plan->bulk_bytes);
    }
    _exit(0);
}

static _Noreturn void echo_through_ssh(int fd, const char *url, const struct plan *plan) {
    char self[PATH_MAX], *remote;
    if (realpath("/proc/self/exe", self) && dup2(fd, STDIN_FILENO) >= 0 &&
        dup2(fd, STDOUT_FILENO) >= 0 &&
        asprintf(&remote, "'%s' --echo %zu,%zu", self, plan->bulk_bytes, plan->repeats) > 0)
        execl("/bin/sh", "sh", "-c", "exec ${CLSERVE_SSH:-ssh} -T -- \"$@\"", "sh", url, remote,
              NULL);
    give_up("cannot start ssh");
}

static void connect_pair(int ends[2]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *generic = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, generic, sizeof address) || listen(listener, 1) ||
        getsockname(listener, generic, &(socklen_t){sizeof address}) ||
        connect(ends[0], generic, sizeof address) || (ends[1] = accept(listener, NULL, NULL)) < 0)
        give_up("cannot connect a socket on loopback");
    close(listener);
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

void measure_socket(const char *ssh_url, const struct plan *plan, struct figures *figures) {
    int ends[2];
    if (!ssh_url)
        connect_pair(ends);
    else if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        give_up("cannot create a socket");
    pid_t child = fork();
    close(ends[child ? 1 : 0]);
    if (!child && ssh_url)
        echo_through_ssh(ends[1], ssh_url, plan);
    if (!child)
        echo(ends[1], ends[1], plan);
    int fd = ends[0];
    size_t bytes = plan->bulk_bytes;
    char *from = host_memory(bytes), *to = host_memory(bytes), ping[PING_BYTES] = {0};
    double *samples = host_memory(plan->repeats * sizeof *samples), ups[BULK_REPEATS],
           downs[BULK_REPEATS];
    for (size_t i = 0; i < plan->repeats; i++) {
        double start = seconds_now();
        send_all(fd, ping, sizeof ping);
        receive_all(fd, ping, sizeof ping);
        samples[i] = (seconds_now() - start) * 1e6;
    }
    for (int i = 0; i < BULK_REPEATS; i++) {
        memset(from, 2 + i, bytes);
        double start = seconds_now();
        send_all(fd, from, bytes);
        receive_all(fd, ping, 1);
        double middle = seconds_now();
        send_all(fd, ping, 1);
        receive_all(fd, to, bytes);
        downs[i] = (double)bytes / (seconds_now() - middle) / 1e9;
        ups[i] = (double)bytes / (middle - start) / 1e9;
        if (memcmp(from, to, bytes) != 0)
            give_up("wrong result from the bare socket");
    }
    close(fd);
    waitpid(child, NULL, 0);
    figures->value[ROW_LAUNCH] = quantile(samples, plan->repeats, 0.5);
    figures->value[ROW_LAUNCH_P99] = quantile(samples, plan->repeats, 0.99);
    figures->value[ROW_UPLOAD] = quantile(ups, BULK_REPEATS, 0.5);
    figures->value[ROW_DOWNLOAD] = quantile(downs, BULK_REPEATS, 0.5);
    free(samples);
    free(from);
    free(to);
}
