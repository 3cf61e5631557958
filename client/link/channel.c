/* Settings, the greeting, and queries to the supervisor. */
#include "channel.h"

#include "common/os/clock.h"
#include "protocol/wire/checker.h"
#include "tokens.h"
#include "url_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static char *given_or_variable(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return strdup(value ? value : "");
}

bool settings_ask_for_checker(void) {
    const char *mode = getenv("CLSERVE_CHECK");
    return mode && *mode && strcmp(mode, "0") != 0;
}

/* Applies CLSERVE_CHECK, and makes a request for the checker a request for its device. */
static void check_settle(cls_connect_options *options) {
    if (settings_ask_for_checker())
        options->flags |= CLS_CONNECT_CHECK;
    if (options->flags & CLS_CONNECT_CHECK)
        options->device = CHECKER_NAME;
}

cls_status settings_init(struct settings *settings, const cls_connect_options *given) {
    cls_connect_options *options = &settings->options;
    cls_status status = options_read(options, sizeof *options, given);
    check_settle(options);
    options->url = options->url && *options->url ? strdup(options->url) : transport_default_url();
    char *token = NULL;
    if (!status && options->url && !(status = url_refuse_list(options->url)))
        status = token_choose(options->token, options->url, true, &token);
    options->token = token;
    options->device = given_or_variable(options->device, "CLSERVE_DEVICE");
    const char *ring = getenv("CLSERVE_RING");
    if (ring && !strcmp(ring, "0"))
        options->flags |= CLS_CONNECT_NO_RING;
    if (status || (status = flags_check(options->flags, CLS_CONNECT_ALL_USERS)))
        return status;
    if (!(options->timeout >= 0 && options->wait >= 0))
        return fail(CLS_E_INVALID, "`timeout` and `wait` must be 0 or a number of seconds");
    return options->url && options->token && options->device ? CLS_OK : fail_no_memory();
}

void settings_release(struct settings *settings) {
    free((char *)settings->options.url);
    free((char *)settings->options.token);
    free((char *)settings->options.device);
}

uint64_t settings_deadline(const struct settings *settings) {
    return settings->options.timeout ? clock_after(settings->options.timeout) : NEVER;
}

static cls_status explain_silence(const struct settings *settings, cls_status status,
                                  bool answered) {
    struct error *error = thread_error();
    if (answered || status == CLS_E_MEMORY)
        return error_prefix(error, "while waiting for the daemon at %s", settings->options.url);
    return fail(CLS_E_UNREACHABLE, "what listens at %s does not answer as a clserve daemon: %s",
                settings->options.url, error->text);
}

static cls_status await_welcome(struct channel *channel, const struct settings *settings,
                                uint64_t deadline) {
    const cls_connect_options *options = &settings->options;
    uint64_t limit = LESSER(deadline, clock_now() + channel->transport.patience);
    for (bool answered = false;; answered = true) {
        struct message message;
        cls_status status = link_receive_until(&channel->link, &message, limit, thread_error());
        if (status)
            return explain_silence(settings, status, answered);
        if (message.op == OP_error)
            return error_from_message(thread_error(), &message.as.error);
        if (message.op == OP_welcome)
            return (channel->welcome = message_keep(&message)) ? CLS_OK : fail_no_memory();
        limit = deadline;
        if (message.op == OP_waiting && message.as.waiting.position) {
            limit = deadline = NEVER; /* the daemon keeps to options->wait */
            if (*message.as.waiting.reason && options->on_delay)
                options->on_delay(message.as.waiting.reason, options->user_data);
            else if (options->on_waiting)
                options->on_waiting(message.as.waiting.position, options->user_data);
        }
    }
}

cls_status channel_open(struct channel *channel, const struct settings *settings,
                        struct msg_hello hello, uint64_t deadline) {
    const cls_connect_options *options = &settings->options;
    *channel = (struct channel){0};
    cls_status status = transport_open(&channel->transport, options->url, options->token, deadline);
    if (status)
        return status;
    if (!(channel->linked = link_init(&channel->link, channel->transport.stream, MIB)))
        return fail_no_memory();

    const char *features[] = {"waiting", "ring"};
    bool ring =
        channel->transport.socket.accepts_descriptors && !(options->flags & CLS_CONNECT_NO_RING);
    hello.version = PROTOCOL_VERSION;
    hello.features = (struct strs){features, ring ? 2 : 1};
    hello.token = channel->transport.needs_token ? options->token : NULL;
    hello.device = options->device;
    hello.client = program_invocation_short_name;
    hello.wait_ms = options->wait ? 1 + (uint64_t)(LESSER(options->wait, 1e9) * 1000) : 0;
    link_send(&channel->link, OP_hello, 0, &hello);
    /* If this fails, the daemon may still have said why. */
    link_flush_until(&channel->link, deadline, thread_error());
    status = await_welcome(channel, settings, deadline);
    channel->link.max_frame = MAX_FRAME_BYTES;
    return status;
}

void channel_close(struct channel *channel) {
    if (channel->linked)
        link_release(&channel->link);
    transport_close(&channel->transport);
    message_destroy(channel->welcome);
}

static cls_status ask(struct channel *channel, enum op op, const void *body, enum op expected,
                      uint64_t deadline, struct kept_message **reply) {
    struct error *error = thread_error();
    struct message message;
    link_send(&channel->link, op, 1, body);
    if (link_flush_until(&channel->link, deadline, error) ||
        link_receive_until(&channel->link, &message, deadline, error))
        return error_prefix(error, "while asking the daemon");
    if (message.op == OP_error)
        return error_from_message(error, &message.as.error);
    if (message.op != expected)
        return fail(CLS_E_PROTOCOL, "the daemon answered %s with %s", op_name(op), message.name);
    return !reply || (*reply = message_keep(&message)) ? CLS_OK : fail_no_memory();
}

cls_status supervisor_ask(const struct settings *settings, enum op op, const void *body,
                          enum op expected, uint64_t deadline, struct kept_message **reply) {
    struct channel channel;
    cls_status status =
        channel_open(&channel, settings, (struct msg_hello){.control = true}, deadline);
    if (!status)
        status = ask(&channel, op, body, expected, deadline, reply);
    channel_close(&channel);
    return status;
}
