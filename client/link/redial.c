/* Connects to a session again. */
#include "redial.h"

#include "common/os/clock.h"
#include "protocol/wire/bounds.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)
/* Hosts lock out an address from which logins fail often. */
#define LONGEST_PAUSE_AFTER_DENIAL (120 * SECOND)
#define QUIET_OUTAGE (3 * SECOND) /* a shorter one is not worth a message */
#define PAUSE_TICK (50 * MILLISECOND)

struct outage {
    uint64_t began_at, pause;
    uint64_t refusals_end_at; /* until then, a refused connection is no proof of a dead daemon */
    bool is_told, is_need_told;
};

cls_status redial_init(struct redial *redial, const struct settings *settings, const char *name,
                       const struct msg_welcome *welcome, bool on_ring) {
    pthread_mutex_init(&redial->lock, NULL);
    redial->hello = (struct msg_hello){.name = strdup(name ? name : ""),
                                       .job = settings->options.flags & CLS_CONNECT_JOB,
                                       .session = welcome->session,
                                       .attachment = welcome->attachment};
    redial->is_forwarded = welcome->forwarded;
    redial->restart_only = welcome->restart_only;
    redial->patience = LESSER(welcome->resume_ms, UINT64_C(1) << 40) * MILLISECOND;
    cls_connect_options options = settings->options;
    options.size = sizeof options;
    if (!on_ring)
        options.flags |= CLS_CONNECT_NO_RING;
    options.on_waiting = NULL;
    options.on_delay = NULL;
    cls_status status = settings_init(&redial->settings, &options);
    redial->settings.attendance = &redial->attendance;
    return status || redial->hello.name ? status : fail_no_memory();
}

void redial_release(struct redial *redial) {
    settings_release(&redial->settings);
    free((char *)redial->hello.name);
}

void redial_cancel(struct redial *redial) {
    pthread_mutex_lock(&redial->lock);
    redial->attendance.is_cancelled = true;
    pthread_mutex_unlock(&redial->lock);
}

#define TELL(redial, ...)                                                                          \
    do {                                                                                           \
        pthread_mutex_lock(&(redial)->lock);                                                       \
        if (!(redial)->attendance.is_cancelled)                                                    \
            settings_notify(&(redial)->settings, __VA_ARGS__);                                     \
        pthread_mutex_unlock(&(redial)->lock);                                                     \
    } while (0)

static void tell_waiting(struct redial *redial, struct outage *outage, const char *reason) {
    double seconds = (double)redial->patience / 1e9;
    bool is_long = seconds >= 120;
    double amount = is_long ? seconds / 60 : seconds;
    const char *url = redial->settings.options.url, *unit = is_long ? "minutes" : "seconds";
    if (!outage->is_told && redial->is_saved)
        TELL(redial,
             "the daemon at %s has saved this session and stopped; waiting for up to %.0f %s for "
             "it to start again",
             url, amount, unit);
    else if (!outage->is_told)
        TELL(redial, "the link to %s is down (%s); waiting for it for up to %.0f %s", url, reason,
             amount, unit);
    outage->is_told = true;
}

static cls_status give_up(const struct redial *redial, const char *remark) {
    const char *url = redial->settings.options.url, *reason = thread_error()->text;
    if (*redial->hello.name)
        return fail(CLS_E_DISCONNECTED,
                    "lost the link to the session \"%s\" and could not attach again (%s). Requests "
                    "that were not answered may or may not have run; what the session kept is "
                    "there for as long as the daemon has it",
                    redial->hello.name, reason);
    return fail(CLS_E_DISCONNECTED,
                "lost the daemon at %s, and with it the session and its arrays: %s (%s)", url,
                remark, reason);
}

static void pause_after_failure(struct redial *redial, struct outage *outage, bool needs_user) {
    const struct settings *settings = &redial->settings;
    bool was_asked = needs_user && settings_are_attended(settings);
    if (needs_user && !was_asked && !outage->is_need_told) {
        TELL(redial,
             "logging in to %s again needs you, and waits until the program next needs the "
             "device",
             settings->options.url);
        outage->is_need_told = true;
    }
    bool is_urgent = clock_now() < outage->began_at + CLOSED_LINK_MS * MILLISECOND;
    uint64_t doubled = 2 * outage->pause;
    if (was_asked)
        outage->pause = LESSER(GREATER(doubled, LONGEST_PAUSE), LONGEST_PAUSE_AFTER_DENIAL);
    else
        outage->pause = is_urgent || needs_user ? FIRST_PAUSE : LESSER(doubled, LONGEST_PAUSE);
    uint64_t end = clock_now() + outage->pause;
    while (!settings_are_cancelled(settings) &&
           (clock_now() < end || (needs_user && !settings_are_attended(settings))))
        clock_sleep_until(clock_now() + PAUSE_TICK);
}

/* A link that was closed, and a port that then refuses, mean that the daemon has gone, unless a
 * proxy is only starting again. After silence, the refusal may come from another network. */
static struct outage begin_outage(struct redial *redial, struct transport *old) {
    struct outage outage = {.began_at = clock_now(), .pause = FIRST_PAUSE};
    if (!old)
        return outage;
    if (old->network >= 0 && !redial->restart_only) {
        bool was_lost = socket_was_lost(old->network);
        outage.refusals_end_at = was_lost || redial->is_forwarded
                                     ? NEVER
                                     : outage.began_at + CLOSED_LINK_MS * MILLISECOND;
        if (was_lost)
            tell_waiting(redial, &outage, "nothing comes back");
        socket_abandon(old->network);
    }
    transport_close(old);
    return outage;
}

cls_status redial_run(struct redial *redial, struct transport *old, uint64_t received,
                      struct channel *channel) {
    struct outage outage = begin_outage(redial, old);
    redial->hello.received = received;
    for (;;) {
        if (settings_are_cancelled(&redial->settings))
            return fail(CLS_E_CANCELLED, "the session was ended by its own program");
        redial->hello.attempt++;
        cls_status status = channel_open(channel, &redial->settings, redial->hello, NEVER);
        if (!status) {
            redial->is_saved = false;
            if (outage.is_told)
                TELL(redial, "the link to %s is back", redial->settings.options.url);
            return CLS_OK;
        }
        struct error error = *thread_error();
        channel_close(channel);
        *thread_error() = error;
        if (status == CLS_E_CANCELLED && !channel->was_refused)
            return status;
        const struct transport *failed = &channel->transport;
        bool is_refused_for_want_of_daemon = channel->was_refused && status == CLS_E_UNREACHABLE;
        if (is_refused_for_want_of_daemon && channel->may_retry)
            redial->is_saved = true;
        bool has_no_daemon =
            !redial->is_saved && (is_refused_for_want_of_daemon ||
                                  (failed->no_daemon && clock_now() >= outage.refusals_end_at));
        if (has_no_daemon)
            return give_up(redial, "it no longer answers; see `clserve doctor`");
        if (channel->was_refused && !channel->may_retry && !is_refused_for_want_of_daemon)
            return status; /* the daemon's own verdict */
        if (clock_now() - outage.began_at >= redial->patience)
            return give_up(redial, redial->is_saved
                                       ? "it did not start again within its resume_seconds"
                                       : "the link was down for longer than its resume_seconds");
        if (clock_now() >= outage.began_at + QUIET_OUTAGE || failed->needs_user)
            tell_waiting(redial, &outage, error.text);
        pause_after_failure(redial, &outage, failed->needs_user);
    }
}
