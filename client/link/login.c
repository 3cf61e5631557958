/* Starts ssh, and sees its user through the login. */
#include "login.h"

#include "bootstrap.h"
#include "common/base/text.h"
#include "common/os/clock.h"
#include "common/os/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LOGIN_SECONDS 120 /* someone may be typing a password */
#define EXIT_SECONDS 1
#define WATCH_TICK (20 * MILLISECOND)
/* What ssh says just before it fails goes into the error, and is not shown twice. */
#define MESSAGE_DELAY (200 * MILLISECOND)
#define KEPT_BYTES 900 /* of the end of each kind of output */
#define RELAY_FAILED 1
#define SSH_FAILED 255
#define NO_SUCH_COMMAND 127

/* A login that is under way. */
struct attempt {
    struct login *login;
    const struct url *url;
    const struct settings *settings;
    struct bootstrap bootstrap;
    struct buffer printed, said; /* the ends of ssh's output and of its messages */
    struct buffer unshown;       /* of the messages */
    uint64_t show_at;
    struct terminal_loan terminal;
    bool has_asked_for_terminal;
};

static const char *variable_or(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static const char *ssh_command(void) {
    return variable_or("CLSERVE_SSH", "ssh");
}

char *login_describe(const struct url *url) {
    struct buffer text = {0};
    buffer_printf(&text, "%s\n%s@%s:%s\n", ssh_command(), url->user, url->host, url->port);
    bootstrap_describe(&text);
    if (!*buffer_text(&text))
        buffer_release(&text);
    return text.data;
}

/* The URL's parts are separate arguments, which neither the shell nor ssh reads as options. */
static cls_status start(const struct attempt *attempt, const char *command) {
    const struct url *url = attempt->url;
    const struct settings *settings = attempt->settings;
    const char *words[20] = {"-T",
                             "-a",
                             "-x",
                             "-oClearAllForwardings=yes",
                             "-oRemoteCommand=none",
                             "-oServerAliveInterval=10"};
    size_t count = 0;
    while (words[count])
        count++;
    /* This counts the time at a jump host's prompt too, so it is only for a caller in a hurry. */
    if (settings->attendance || settings->options.timeout)
        words[count++] = "-oConnectTimeout=30";
    /* The program may be reading the console itself. A refusal makes the next try wait for it. */
    if (!terminal_is_lent_on_request && !settings_are_attended(settings))
        words[count++] = "-oBatchMode=yes";
    const char *given[][2] = {{"-l", url->user}, {"-p", url->port}, {"--", url->host}};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        if (*given[i][1]) {
            words[count++] = given[i][0];
            words[count++] = given[i][1];
        }
    }
    words[count] = command;

    struct login *login = attempt->login;
    int problem = process_start_command(&login->ssh, ssh_command(), words, &login->streams);
    if (!problem)
        return CLS_OK;
    login->ssh = 0;
    return fail(CLS_E_SYSTEM, "cannot start %s: %s", ssh_command(), strerror(problem));
}

/* Adds what can be read now, and returns its size; -1 at the end. */
static ssize_t collect(int fd, struct buffer *text) {
    char bytes[4 * KIB];
    ssize_t got = socket_receive(fd, bytes, sizeof bytes);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    buffer_append(text, bytes, (size_t)got);
    return got;
}

static void keep_end(struct buffer *text) {
    buffer_drop_front(text, text->size - LESSER(text->size, KEPT_BYTES));
}

static void make_printable(struct buffer *text) {
    size_t size = 0;
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] != '\r')
            text->data[size++] = text->data[i];
    text->size = size;
    if (size)
        text_clean(text->data, size, true);
}

static void show(struct buffer *text) {
    make_printable(text);
    if (text->size)
        fwrite(text->data, 1, text->size, stderr);
    text->size = 0;
}

static void read_messages(struct login *login, struct buffer *text) {
    ssize_t got = 1;
    for (int i = 0; i < 64 && login->streams.messages >= 0 && got > 0; i++)
        got = collect(login->streams.messages, text);
    if (got < 0) {
        descriptor_close(login->streams.messages);
        login->streams.messages = -1;
    }
}

void login_show_messages(struct login *login) {
    struct buffer text = {0};
    read_messages(login, &text);
    show(&text);
    buffer_release(&text);
}

static void hear_messages(struct attempt *attempt) {
    struct buffer *unshown = &attempt->unshown;
    size_t before = unshown->size;
    read_messages(attempt->login, unshown);
    if (unshown->size == before)
        return;
    if (!before)
        attempt->show_at = clock_now() + MESSAGE_DELAY;
    buffer_append(&attempt->said, unshown->data + before, unshown->size - before);
    keep_end(&attempt->said);
}

static const char *last_words(struct buffer *text) {
    keep_end(text);
    make_printable(text);
    while (text->size && text->data[text->size - 1] == '\n')
        text->size--;
    return buffer_text(text);
}

static cls_status ssh_failure_code(const char *said) {
    if (strstr(said, "Permission denied"))
        return CLS_E_DENIED;
    return strstr(said, "Could not resolve") ? CLS_E_ADDRESS : CLS_E_UNREACHABLE;
}

static cls_status explain(struct attempt *attempt, bool late, int exit_status) {
    const char *said = last_words(&attempt->said), *shown = last_words(&attempt->printed);
    const char *host = attempt->url->host;
    if (exit_status == SSH_FAILED)
        return fail(ssh_failure_code(said), "ssh to %s failed: %s", host, said);
    if (exit_status == NO_SUCH_COMMAND)
        return fail(CLS_E_UNREACHABLE, "ssh here, or clserve on %s, is missing: %s; %s", host, said,
                    bootstrap_advice());
    if (exit_status == BOOTSTRAP_FAILED)
        return fail(CLS_E_SYSTEM, "%s", said);
    return fail(CLS_E_UNREACHABLE, "`clserve relay` on %s %s%s%s%s%s", host,
                late ? "did not start in time" : "ended", *said ? ": " : "", said,
                *shown ? "; a login script there may be the cause, as it printed: " : "", shown);
}

/* ssh asks for passwords on the terminal. False if it needs that while the program does not wait,
 * and so may be reading the terminal itself. */
static bool attend_to_user(struct attempt *attempt) {
    struct terminal_loan *terminal = &attempt->terminal;
    terminal_watch(terminal, attempt->login->ssh);
    if (terminal->is_wanted && !settings_are_attended(attempt->settings))
        return false;
    hear_messages(attempt);
    if (terminal->is_wanted || terminal->is_lent || clock_now() >= attempt->show_at)
        show(&attempt->unshown);
    if (terminal->is_wanted && !terminal_lend(terminal, attempt->login->ssh) &&
        !attempt->has_asked_for_terminal && !attempt->settings->attendance) {
        settings_notify(attempt->settings, "ssh to %s needs the terminal, and waits for it",
                        attempt->url->host);
        attempt->has_asked_for_terminal = true;
    }
    return true;
}

static bool has_printed(const struct attempt *attempt, const char *mark) {
    const struct buffer *printed = &attempt->printed;
    return printed->size && memmem(printed->data, printed->size, mark, strlen(mark));
}

enum outcome { STARTED, ENDED, LATE, NEEDS_USER, FAILED_HERE };

/* The relay sends nothing after its mark until it is greeted. */
static enum outcome await_relay(struct attempt *attempt, uint64_t deadline) {
    struct login *login = attempt->login;
    struct bootstrap *bootstrap = &attempt->bootstrap;
    uint64_t stalled_at = clock_after(LOGIN_SECONDS);
    while (clock_now() < LESSER(deadline, stalled_at) &&
           !settings_are_cancelled(attempt->settings)) {
        bool is_sending = bootstrap->sent < bootstrap->archive.size;
        struct socket_watch watched[] = {{login->streams.output, SOCKET_READ},
                                         {login->streams.messages, SOCKET_READ},
                                         {is_sending ? login->streams.input : -1, SOCKET_WRITE}};
        socket_wait_for_any(watched, COUNT_OF(watched), clock_now() + WATCH_TICK);
        if (watched[2].is_ready && bootstrap_send(bootstrap, login->streams.input))
            stalled_at = clock_after(LOGIN_SECONDS);
        keep_end(&attempt->printed);
        if (collect(login->streams.output, &attempt->printed) < 0)
            return ENDED;
        if (has_printed(attempt, RELAY_MARK))
            return STARTED;
        if (has_printed(attempt, ARCHIVE_MARK)) {
            attempt->printed.size = 0;
            if (bootstrap_load_archive(bootstrap))
                return FAILED_HERE;
        }
        if (!attend_to_user(attempt))
            return NEEDS_USER;
    }
    return LATE;
}

static cls_status conclude(struct attempt *attempt, enum outcome outcome,
                           struct transport *transport) {
    struct login *login = attempt->login;
    const char *host = attempt->url->host;
    if (outcome != STARTED && outcome != ENDED)
        process_terminate(login->ssh);
    if (outcome != STARTED)
        process_await_end(login->ssh, clock_after(EXIT_SECONDS));
    terminal_take_back(&attempt->terminal, login->ssh);
    hear_messages(attempt);
    if (outcome == STARTED) {
        show(&attempt->unshown);
        return has_printed(attempt, MUX_MARK RELAY_MARK)
                   ? bootstrap_note_relay(&attempt->bootstrap, has_printed(attempt, ON_DEMAND_MARK))
                   : fail(CLS_E_UNSUPPORTED, "clserve on %s is release 0.1; upgrade it", host);
    }
    int exit_status = process_reap(&login->ssh);
    if (outcome == FAILED_HERE)
        return thread_error()->code;
    if (outcome == NEEDS_USER) {
        transport->needs_user = true;
        return fail(CLS_E_DENIED, "ssh to %s has a question for you", host);
    }
    transport->no_daemon = outcome == ENDED && exit_status == RELAY_FAILED;
    cls_status status = explain(attempt, outcome == LATE, outcome == ENDED ? exit_status : -1);
    transport->needs_user = status == CLS_E_DENIED;
    return status;
}

cls_status login_open(struct login *login, const struct url *url, const struct settings *settings,
                      struct transport *transport, uint64_t deadline) {
    struct attempt attempt = {login, url, settings};
    *login = (struct login){0, {-1, -1, -1, -1}};
    cls_status status = bootstrap_init(&attempt.bootstrap, login_describe(url));
    if (!status)
        status = start(&attempt, buffer_text(&attempt.bootstrap.command));
    if (!status)
        status = conclude(&attempt, await_relay(&attempt, deadline), transport);
    if (status)
        login_close(login);
    else
        socket_send(login->streams.lifeline, "\n", 1);
    bootstrap_release(&attempt.bootstrap);
    buffer_release(&attempt.printed);
    buffer_release(&attempt.said);
    buffer_release(&attempt.unshown);
    return status;
}

void login_close(struct login *login) {
    if (login->ssh) {
        process_terminate(login->ssh);
        process_await_end(login->ssh, clock_after(EXIT_SECONDS));
        process_reap(&login->ssh);
    }
    login_forget(login);
}

void login_forget(struct login *login) {
    int *own[] = {&login->streams.input, &login->streams.output, &login->streams.messages,
                  &login->streams.lifeline};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        descriptor_close(*own[i]);
        *own[i] = -1;
    }
}
