/* ssh://: runs `clserve relay` on the daemon's machine through the system's ssh. */
#include "protocol/clock.h"
#include "protocol/text.h"
#include "transport.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOGIN_SECONDS 120 /* someone may be typing a password */
#define EXIT_SECONDS 1
#define KEPT_BYTES 900 /* of the end of each kind of output */
#define RELAY_FAILED 1
#define SSH_FAILED 255
#define NO_SUCH_COMMAND 127

static const char *variable_or(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* The URL's parts are separate arguments, which neither the shell nor ssh reads as options. */
static int spawn(pid_t *child, const struct url *url, int data, int messages) {
    struct buffer script = {0};
    buffer_printf(&script, "exec %s \"$@\"", variable_or("CLSERVE_SSH", "ssh"));
    const char *words[24] = {"sh", "-c", buffer_text(&script), "sh", "-T", "-a", "-x",
                             "-oClearAllForwardings=yes", "-oRemoteCommand=none",
                             /* As on TCP, a silent peer is given up after half a minute. */
                             "-oServerAliveInterval=10"};
    size_t count = 0;
    while (words[count])
        count++;
    const char *given[][2] = {{"-l", url->user}, {"-p", url->port}, {"--", url->host}};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        if (*given[i][1]) {
            words[count++] = given[i][0];
            words[count++] = given[i][1];
        }
    }
    words[count] = variable_or("CLSERVE_RELAY", "clserve relay");

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int problem =
        script.failed || posix_spawn_file_actions_adddup2(&actions, data, STDIN_FILENO) ||
                posix_spawn_file_actions_adddup2(&actions, data, STDOUT_FILENO) ||
                posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO)
            ? ENOMEM
            : posix_spawn(child, "/bin/sh", &actions, &attributes, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    buffer_release(&script);
    return problem;
}

/* Adds what can be read now. False at the end. */
static bool collect(int fd, struct buffer *text) {
    char bytes[4 * KIB];
    ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    buffer_drop_front(text, text->size - LESSER(text->size, KEPT_BYTES));
    buffer_append(text, bytes, (size_t)got);
    return true;
}

static const char *last_words(struct buffer *text) {
    buffer_drop_front(text, text->size - LESSER(text->size, KEPT_BYTES));
    size_t size = 0;
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] != '\r')
            text->data[size++] = text->data[i];
    while (size && text->data[size - 1] == '\n')
        size--;
    text->size = size;
    if (size)
        text_clean(text->data, size, true);
    return buffer_text(text);
}

/* Returns ssh's exit status, or -1 if that is not known by the deadline. */
static int reap(struct transport *transport, uint64_t deadline) {
    int status = 0;
    pid_t found;
    while (!(found = waitpid(transport->ssh, &status, WNOHANG)) && clock_now() < deadline)
        poll(NULL, 0, 1);
    if (found)
        transport->ssh = 0;
    return found > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static cls_status explain(const struct url *url, bool late, int exit_status, struct buffer *printed,
                          struct buffer *messages) {
    const char *said = last_words(messages), *shown = last_words(printed);
    if (exit_status == SSH_FAILED)
        return fail(strstr(said, "Permission denied")   ? CLS_E_DENIED
                    : strstr(said, "Could not resolve") ? CLS_E_ADDRESS
                                                        : CLS_E_UNREACHABLE,
                    "ssh to %s failed: %s", url->host, said);
    if (exit_status == NO_SUCH_COMMAND)
        return fail(CLS_E_UNREACHABLE,
                    "ssh here, or clserve on %s, is missing: %s; install it, or give the relay's "
                    "whole command in CLSERVE_RELAY",
                    url->host, said);
    return fail(CLS_E_UNREACHABLE, "`clserve relay` on %s %s%s%s%s%s", url->host,
                late ? "did not start in time" : "ended", *said ? ": " : "", said,
                *shown ? "; a login script there may be the cause, as it printed: " : "", shown);
}

/* The relay sends nothing after its mark until it is greeted. */
static cls_status await_relay(struct transport *transport, const struct url *url, int stderr_fd,
                              uint64_t deadline) {
    const size_t size = strlen(RELAY_MARK);
    struct buffer printed = {0}, messages = {0};
    struct pollfd watched[] = {{.fd = transport->socket.stream.fd, .events = POLLIN},
                               {.fd = stderr_fd, .events = POLLIN}};
    bool started = false, late = false;
    for (bool open = true; open && !started && !late; late = clock_now() >= deadline) {
        poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
        if (!collect(stderr_fd, &messages))
            watched[1].fd = -1;
        open = collect(watched[0].fd, &printed);
        started = printed.size >= size && memmem(printed.data, printed.size, RELAY_MARK, size);
    }
    cls_status status = CLS_OK;
    if (!started) {
        int exit_status = reap(transport, late ? 0 : clock_after(EXIT_SECONDS));
        if (transport->ssh)
            kill(transport->ssh, SIGTERM);
        for (int i = 0; i < 64 && collect(stderr_fd, &messages);)
            i++;
        transport->no_daemon = exit_status == RELAY_FAILED;
        status = explain(url, late, exit_status, &printed, &messages);
    }
    buffer_release(&printed);
    buffer_release(&messages);
    return status;
}

cls_status ssh_open(struct transport *transport, const struct url *url, int end,
                    uint64_t deadline) {
    int messages[2] = {-1, -1};
    pid_t child = 0;
    int problem = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, messages)
                      ? errno
                      : spawn(&child, url, end, messages[1]);
    close(end);
    close(messages[1]);
    transport->ssh = problem ? 0 : child;
    cls_status status = problem ? fail(CLS_E_SYSTEM, "cannot start ssh: %s", strerror(problem))
                                : await_relay(transport, url, messages[0],
                                              LESSER(deadline, clock_after(LOGIN_SECONDS)));
    close(messages[0]); /* ssh ignores SIGPIPE */
    return status;
}

/* ssh ends with its input. It is not killed, since other sessions may be sharing its connection. */
void ssh_close(struct transport *transport) {
    if (transport->ssh)
        reap(transport, clock_after(EXIT_SECONDS));
}
