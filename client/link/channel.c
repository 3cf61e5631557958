/* The greeting, and queries to the supervisor. */
#include "channel.h"

#include "absence.h"
#include "common/os/clock.h"
#include "common/os/loopback.h"
#include "parking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
        if (message.op == OP_error) {
            channel->was_refused = true;
            channel->may_retry = message.as.error.transient;
            return error_from_message(thread_error(), &message.as.error);
        }
        if (message.op == OP_welcome)
            return (channel->welcome = message_keep(&message)) ? CLS_OK : fail_no_memory();
        limit = deadline;
        if (message.op == OP_waiting && message.as.waiting.position) {
            channel->was_queued = true;
            limit = deadline = NEVER; /* the daemon keeps to options->wait */
            if (*message.as.waiting.reason && options->on_delay)
                options->on_delay(message.as.waiting.reason, options->user_data);
            else if (options->on_waiting)
                options->on_waiting(message.as.waiting.position, options->user_data);
        }
    }
}

/* Queues the greeting on the channel's transport. */
static cls_status greet(struct channel *channel, const struct settings *settings,
                        struct msg_hello hello) {
    const cls_connect_options *options = &settings->options;
    const struct transport *transport = &channel->transport;
    if (!(channel->linked = link_init(&channel->link, transport->stream, MIB)))
        return fail_no_memory();
    const char *features[] = {"waiting", "restart", transport->is_remote ? "resume" : "ring"};
    bool has_all = transport->is_remote || !(options->flags & CLS_CONNECT_NO_RING);
    hello.version = PROTOCOL_VERSION;
    hello.features = (struct strs){features, has_all ? 3 : 2};
    hello.token = transport->needs_token ? options->token : NULL;
    hello.port = loopback_own_port(transport->network);
    hello.device = options->device;
    hello.client = program_invocation_short_name;
    hello.wait_ms = options->wait ? 1 + (uint64_t)(LESSER(options->wait, 1e9) * 1000) : 0;
    link_send(&channel->link, OP_hello, 0, &hello);
    return CLS_OK;
}

/* What follows the welcome may be for another reader, such as a resumed stream. */
static cls_status finish_greeting(struct channel *channel, const struct settings *settings,
                                  uint64_t deadline) {
    /* If this fails, the daemon may still have said why. */
    link_flush_until(&channel->link, deadline, thread_error());
    channel->link.exact = true;
    cls_status status = await_welcome(channel, settings, deadline);
    channel->link.exact = false;
    channel->link.max_frame = MAX_FRAME_BYTES;
    return status;
}

/* A query that goes right behind the greeting. */
struct first_query {
    enum op op;
    const void *body;
};

static cls_status open_once(struct channel *channel, const struct settings *settings,
                            struct msg_hello hello, const struct first_query *query,
                            uint64_t deadline) {
    *channel = (struct channel){0};
    bool is_new_session = !hello.control && !hello.session;
    bool was_parked = is_new_session && parking_take(&channel->transport, settings);
    if ((!was_parked && transport_open(&channel->transport, settings, deadline)) ||
        greet(channel, settings, hello))
        return thread_error()->code;
    if (query)
        link_send(&channel->link, query->op, 1, query->body);
    return finish_greeting(channel, settings, deadline);
}

/* A connection or a login that was kept from earlier may have died unnoticed. */
static cls_status open_anew(struct channel *channel, const struct settings *settings,
                            struct msg_hello hello, const struct first_query *query,
                            uint64_t deadline) {
    cls_status status = open_once(channel, settings, hello, query, deadline);
    bool was_dead = channel->transport.is_reused && !channel->was_refused &&
                    status == CLS_E_UNREACHABLE && !hello.session && clock_now() < deadline;
    if (!was_dead)
        return status;
    channel_close(channel);
    return open_once(channel, settings, hello, query, deadline);
}

static bool was_sent_away_by_restart(const struct channel *channel, cls_status status) {
    return channel->may_retry && status == CLS_E_UNREACHABLE;
}

/* A client that waits for its turn joins the queue again if its link drops, or the daemon restarts.
 */
cls_status channel_open(struct channel *channel, const struct settings *settings,
                        struct msg_hello hello, uint64_t deadline) {
    cls_status status = open_anew(channel, settings, hello, NULL, deadline);
    bool is_restart = was_sent_away_by_restart(channel, status);
    if (hello.session || !(is_restart || (channel->was_queued && channel->transport.is_remote)))
        return status;
    uint64_t limit = settings->options.wait ? clock_after(settings->options.wait) : NEVER;
    for (struct absence absence = {0}; is_absence(status);) {
        is_restart |= was_sent_away_by_restart(channel, status);
        bool is_final = !is_restart && (channel->was_refused || channel->transport.no_daemon);
        if (is_final || !absence_outwait(&absence, settings, limit))
            break;
        channel_close(channel);
        status = open_anew(channel, settings, hello, NULL, settings_deadline(settings));
        if (channel->was_queued)
            absence = (struct absence){0};
    }
    return status;
}

void channel_close(struct channel *channel) {
    if (channel->linked)
        link_release(&channel->link);
    transport_close(&channel->transport);
    message_destroy(channel->welcome);
}

cls_status channel_ask(struct channel *channel, const struct settings *settings, enum op op,
                       const void *body, enum op expected, uint64_t deadline,
                       struct kept_message **reply) {
    struct error *error = thread_error();
    struct message message;
    if (open_anew(channel, settings, (struct msg_hello){.control = true},
                  &(struct first_query){op, body}, deadline))
        return error->code;
    if (link_receive_until(&channel->link, &message, deadline, error))
        return error_prefix(error, "while asking the daemon");
    if (message.op == OP_error)
        return error_from_message(error, &message.as.error);
    if (message.op != expected)
        return fail(CLS_E_PROTOCOL, "the daemon answered %s with %s", op_name(op), message.name);
    return !reply || (*reply = message_keep(&message)) ? CLS_OK : fail_no_memory();
}

void channel_park(struct channel *channel, const struct settings *settings, const void *owner) {
    const struct msg_welcome *welcome = &channel->welcome->message.as.welcome;
    if (channel->transport.network >= 0 && strs_contain(welcome->features, "hello"))
        parking_put(&channel->transport, settings, owner);
}

cls_status supervisor_ask(const struct settings *settings, enum op op, const void *body,
                          enum op expected, uint64_t deadline, struct kept_message **reply) {
    struct channel channel;
    cls_status status = channel_ask(&channel, settings, op, body, expected, deadline, reply);
    channel_close(&channel);
    return status;
}
