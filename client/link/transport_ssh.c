/* ssh://: runs `clserve relay` on the daemon's machine through the system's ssh. */
#include "common/base/text.h"
#include "common/os/clock.h"
#include "transport.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
static int spawn(process_id *child, const struct url *url, int data, int messages) {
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

    int problem = script.failed ? ENOMEM : process_start_shell(child, words, data, messages);
    buffer_release(&script);
    return problem;
}

/* Adds what can be read now. False at the end. */
static bool collect(int fd, struct buffer *text) {
    char bytes[4 * KIB];
    ssize_t got = socket_receive(fd, bytes, sizeof bytes);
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

static cls_status ssh_failure_code(const char *said) {
    if (strstr(said, "Permission denied"))
        return CLS_E_DENIED;
    return strstr(said, "Could not resolve") ? CLS_E_ADDRESS : CLS_E_UNREACHABLE;
}

static cls_status explain(const struct url *url, bool late, int exit_status, struct buffer *printed,
                          struct buffer *messages) {
    const char *said = last_words(messages), *shown = last_words(printed);
    if (exit_status == SSH_FAILED)
        return fail(ssh_failure_code(said), "ssh to %s failed: %s", url->host, said);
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
    struct socket_watch watched[] = {{transport->socket.stream.fd, SOCKET_READ},
                                     {stderr_fd, SOCKET_READ}};
    bool started = false, late = false;
    for (bool open = true; open && !started && !late; late = clock_now() >= deadline) {
        socket_wait_for_either(watched, deadline);
        if (!collect(stderr_fd, &messages))
            watched[1].fd = -1;
        open = collect(watched[0].fd, &printed);
        started = printed.size >= size && memmem(printed.data, printed.size, RELAY_MARK, size);
    }
    cls_status status = CLS_OK;
    if (!started) {
        int exit_status = process_reap(&transport->ssh, late ? 0 : clock_after(EXIT_SECONDS));
        if (transport->ssh)
            process_terminate(transport->ssh);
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
    process_id child = 0;
    int problem = socket_pair(messages);
    if (!problem)
        problem = spawn(&child, url, end, messages[1]);
    descriptor_close(end);
    descriptor_close(messages[1]);
    transport->ssh = problem ? 0 : child;
    cls_status status = problem ? fail(CLS_E_SYSTEM, "cannot start ssh: %s", strerror(problem))
                                : await_relay(transport, url, messages[0],
                                              LESSER(deadline, clock_after(LOGIN_SECONDS)));
    descriptor_close(messages[0]); /* ssh ignores SIGPIPE */
    return status;
}

/* ssh ends with its input. It is not killed, since other sessions may be sharing its connection. */
void ssh_close(struct transport *transport) {
    if (transport->ssh)
        process_reap(&transport->ssh, clock_after(EXIT_SECONDS));
}
