/* Runs the daemon and a relay under the prefix, and listens to what that says. */
#include "prefixed.h"

#include "common/os/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT_BYTES 900 /* of the end of each kind of output */

static void decode_prefix(const char *text, struct buffer *prefix) {
    for (; *text; text++) {
        bool is_escape = *text == '%' && isxdigit(text[1]) && isxdigit(text[2]);
        char byte = *text;
        if (is_escape) {
            byte = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        buffer_append(prefix, &byte, 1);
    }
}

cls_status prefixed_start(struct prefixed *child, const struct on_demand *daemon) {
    int input[2], output[2], messages[2], problem;
    if ((problem = socket_pair(input)) || (problem = socket_pair(output)) ||
        (problem = socket_pair(messages)))
        return fail(CLS_E_SYSTEM, "cannot create a socket: %s", strerror(problem));
    *child = (struct prefixed){.input = input[0], .output = output[0], .messages = messages[0]};
    const int given[] = {input[1], output[1], messages[1]};
    /* srun otherwise passes on only whole lines. */
    setenv("SLURM_UNBUFFEREDIO", "1", 1);
    struct buffer script = {0};
    decode_prefix(daemon->prefix, &child->prefix);
    buffer_printf(&script, "%s \"$@\"", buffer_text(&child->prefix));
    const char *words[] = {
        "sh",         "-c", buffer_text(&script), "sh",    daemon->clserved, "--on-demand",
        daemon->name, "--", daemon->clserve,      "relay", "--kept",         NULL};
    problem = script.failed || child->prefix.failed
                  ? ENOMEM
                  : process_start_shell(&child->process, words, given, COUNT_OF(given));
    for (size_t i = 0; i < COUNT_OF(given); i++)
        close(given[i]);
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

void prefixed_pass_messages_on(struct prefixed *child) {
    struct buffer *said = &child->said;
    ssize_t got = 0;
    while (child->messages >= 0 && (got = collect(child->messages, said)) > 0)
        fwrite(said->data + said->size - got, 1, (size_t)got, stderr);
    if (got < 0) {
        close(child->messages);
        child->messages = -1;
    }
}

cls_status prefixed_await_end(struct prefixed *child, uint64_t deadline) {
    process_await_end(child->process, deadline);
    prefixed_pass_messages_on(child);
    struct buffer *said = &child->said;
    while (said->size && said->data[said->size - 1] == '\n')
        said->size--;
    return fail(CLS_E_SYSTEM, "the daemon under CLSERVE_SSH_PREFIX, `%s`, has ended%s%s",
                buffer_text(&child->prefix), said->size ? ": " : "", buffer_text(said));
}

cls_status prefixed_await_relay(struct prefixed *child, uint64_t deadline) {
    struct socket_watch watched[] = {{child->output, SOCKET_READ}, {child->messages, SOCKET_READ}};
    struct buffer *printed = &child->printed;
    socket_wait_for_any(watched, COUNT_OF(watched), deadline);
    prefixed_pass_messages_on(child);
    if (collect(child->output, printed) < 0)
        return prefixed_await_end(child, clock_after(1));
    child->has_relay =
        printed->size && memmem(printed->data, printed->size, RELAY_MARK, strlen(RELAY_MARK));
    return CLS_OK;
}
