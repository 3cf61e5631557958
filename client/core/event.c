/* Events: their table, their completion, and callbacks. */
#include "answers.h"
#include "common/base/opencl_error.h"
#include "common/os/clock.h"
#include "offer.h"
#include "reader.h"
#include "request.h"

#include <stdlib.h>

struct callback {
    struct list node;
    cls_event *event; /* held */
    void (*function)(cls_event *, cls_status, void *);
    void *data;
};

cls_event *event_create(cls_session *session, unsigned roles) {
    cls_event *event = malloc(sizeof *event);
    if (event)
        *event =
            (cls_event){.session = session, .references = 1, .roles = roles, .expected = OP_done};
    else
        (void)fail_no_memory();
    return event;
}

static void free_event(cls_event *event) {
    list_remove(&event->node);
    message_destroy(event->reply);
    offering_destroy(event->offering);
    if (event->presumption)
        presumption_destroy(event->presumption);
    free(event);
}

/* This and the next functions run with the lock held. */
static void drop(cls_event *event) {
    if (!--event->references)
        free_event(event);
}

/* `change` is 1 or -1. */
static void count(cls_event *event, size_t change) {
    cls_session *session = event->session;
    session->counts.unfinished += change;
    if (!event->roles)
        return;
    session->counts.open_user_events += event->roles & ROLE_USER ? change : 0;
    session->counts.open_reads += event->roles & ROLE_READ ? change : 0;
    session->counts.open_streams += event->roles & ROLE_STREAM ? change : 0;
    session->counts.open_scatters += event->roles & ROLE_SCATTER ? change : 0;
    session->counts.open_pulls +=
        event->roles & ROLE_UPLOAD && event->roles & ROLE_STREAM ? change : 0;
    session->counts.pushed += event->pushed * change;
    session->counts.unthrottled = !session->counts.open_streams || session->counts.open_user_events;
}

static cls_event **slot_of(cls_session *session, uint64_t tag) {
    cls_event **slot = &session->waits.by_tag[tag % EVENT_BUCKETS];
    while (*slot && (*slot)->tag != tag)
        slot = &(*slot)->next_in_bucket;
    return slot;
}

static void *notify(void *argument) {
    cls_session *session = argument;
    pthread_mutex_lock(&session->waits.lock);
    while (!session->waits.closing || !list_empty(&session->waits.callbacks)) {
        struct callback *callback = LIST_FIRST_OF(&session->waits.callbacks, struct callback, node);
        if (!callback) {
            condition_wait(&session->waits.notifier.wake, &session->waits.lock, NEVER);
            continue;
        }
        list_remove(&callback->node);
        pthread_mutex_unlock(&session->waits.lock);
        callback->function(callback->event, event_result(callback->event), callback->data);
        pthread_mutex_lock(&session->waits.lock);
        drop(callback->event);
        free(callback);
    }
    pthread_mutex_unlock(&session->waits.lock);
    return NULL;
}

static void complete(cls_event **slot, cls_status status) {
    cls_event *event = *slot;
    cls_session *session = event->session;
    *slot = event->next_in_bucket;
    list_remove(&event->in_pulled);
    if (event->roles) {
        list_remove(&event->node);
        list_append(&session->waits.events, &event->node);
    }
    count(event, (size_t)-1);
    event->status = status;
    if (!status && event->direct_bytes)
        event->moved = event->direct_bytes;
    event->done = true;
    event->released = event->delivered = true;
    LIST_EACH (struct callback, callback, &event->callbacks, node) {
        list_remove(&callback->node);
        list_append(&session->waits.callbacks, &callback->node);
        pthread_cond_signal(&session->waits.notifier.wake);
    }
    session_announce(session);
    drop(event);
}

bool event_register(cls_event *event, uint64_t tag) {
    cls_session *session = event->session;
    pthread_mutex_lock(&session->waits.lock);
    bool open = !session->ended;
    if (open) {
        event->tag = tag;
        event->references++;
        *slot_of(session, tag) = event;
        list_append(event->roles ? &session->waits.open_with_roles : &session->waits.events,
                    &event->node);
        count(event, 1);
    }
    pthread_mutex_unlock(&session->waits.lock);
    return open;
}

cls_event *event_find(cls_session *session, uint64_t tag) {
    pthread_mutex_lock(&session->waits.lock);
    cls_event *event = *slot_of(session, tag);
    pthread_mutex_unlock(&session->waits.lock);
    return event;
}

static cls_status take_reply(cls_event *event, const struct message *reply) {
    if (reply->op == OP_done && event->expected == OP_done) {
        const uint64_t *times = reply->as.done.times.items;
        if (reply->as.done.times.count >= 4)
            event->times = (cls_times){times[0], times[1], times[2], times[3]};
        return CLS_OK;
    }
    event->reply = message_keep(reply);
    if (!event->reply)
        return CLS_E_MEMORY;
    return reply->op == OP_error ? status_parse(reply->as.error.code) : CLS_OK;
}

static void prepare_failure(cls_session *session, const struct message *reply) {
    copiers_drain(session);
    cls_event *event = event_find(session, reply->tag);
    if (event && event->presumption)
        presumption_fail(event, &reply->as.error);
}

void event_receive(cls_session *session, const struct message *reply) {
    if (reply->op == OP_error)
        prepare_failure(session, reply);
    pthread_mutex_lock(&session->waits.lock);
    cls_event **slot = slot_of(session, reply->tag), *event = *slot;
    /* Success for a transfer that has not moved all its bytes would be a silent wrong answer. */
    bool fits = event && (reply->op == OP_error ||
                          (reply->op == event->expected && event->moved == event->host.bytes));
    if (fits)
        complete(slot, take_reply(event, reply));
    pthread_mutex_unlock(&session->waits.lock);
    if (!fits)
        session_reject(session, reply);
}

void events_fail_all(cls_session *session) {
    pthread_mutex_lock(&session->waits.lock);
    for (size_t i = 0; i < EVENT_BUCKETS && session->counts.unfinished; i++)
        while (session->waits.by_tag[i])
            complete(&session->waits.by_tag[i], session->waits.failure.code);
    session->ended = true;
    session_announce(session);
    pthread_mutex_unlock(&session->waits.lock);
}

void events_release(cls_session *session) {
    LIST_EACH (struct callback, callback, &session->waits.callbacks, node)
        free(callback);
    LIST_EACH (cls_event, event, &session->waits.open_with_roles, node)
        free_event(event);
    LIST_EACH (cls_event, event, &session->waits.events, node)
        free_event(event);
}

cls_status event_result(cls_event *event) {
    if (!event->status)
        return CLS_OK;
    if (!event->reply)
        return event->session->failing ? session_failure(event->session) : fail_no_memory();
    error_from_message(thread_error(), &event->reply->message.as.error);
    thread_error_append(event->reply->message.as.error.log);
    return event->status;
}

cls_event *events_hold_open(cls_session *session, unsigned roles) {
    cls_event *found = NULL;
    pthread_mutex_lock(&session->waits.lock);
    LIST_EACH (cls_event, event, &session->waits.open_with_roles, node)
        if ((event->roles & roles) == roles)
            found = event;
    if (found)
        found->references++;
    pthread_mutex_unlock(&session->waits.lock);
    return found;
}

cls_event *events_hold_open_pull(cls_session *session) {
    cls_event *upload = events_hold_open(session, ROLE_UPLOAD | ROLE_STREAM);
    return upload ? upload : events_hold_open(session, ROLE_BUILD | ROLE_STREAM);
}

bool events_use_host_memory(cls_session *session) {
    bool any = session->counts.open_reads;
    if (any || !session->counts.open_pulls)
        return any;
    pthread_mutex_lock(&session->waits.lock);
    LIST_EACH (cls_event, event, &session->waits.open_with_roles, node)
        any |= event->roles & ROLE_UPLOAD && !event->released;
    pthread_mutex_unlock(&session->waits.lock);
    return any;
}

cls_status event_await(cls_event *event, atomic_bool *flag) {
    cls_session *session = event->session;
    if (!*flag && !session_await_in_time(session, flag)) {
        session_time_out(session);
        session_await(session, flag, NEVER);
    }
    return event->done ? event_result(event) : CLS_OK;
}

static cls_status wait_for(cls_event *event, atomic_bool *flag, double seconds) {
    if (seconds < 0)
        return event_await(event, flag);
    if (!session_await_briefly(event->session, flag, clock_after(seconds)))
        return fail(CLS_E_TIMEOUT, "the work is still unfinished after %g s", seconds);
    return event->done ? event_result(event) : CLS_OK;
}

cls_status cls_event_wait(cls_event *event, double seconds) {
    if (!event || session_is_inherited(event->session))
        return session_check(event ? event->session : NULL);
    return wait_for(event, &event->done, seconds);
}

bool event_is_sent(const cls_event *event) {
    bool is_inline = event->direct_bytes && !event->roles;
    return is_inline || event->released;
}

cls_status cls_event_wait_sent(cls_event *event, double seconds) {
    if (!event || session_is_inherited(event->session) || !event->session->avoids_waits)
        return cls_event_wait(event, seconds);
    if (event_is_sent(event) && !event->done)
        return CLS_OK;
    return wait_for(event, event->roles & ROLE_UPLOAD ? &event->released : &event->done, seconds);
}

bool cls_event_is_done(cls_event *event) {
    if (session_is_inherited(event->session))
        return true;
    if (!event->done && !event->session->waits.reading && !event->session->counts.open_streams)
        session_await(event->session, &event->done, 0);
    return event->done;
}

uint64_t cls_event_progress(const cls_event *event) {
    return event->moved;
}

cls_status cls_event_notify(cls_event *event, void (*function)(cls_event *, cls_status, void *),
                            void *data) {
    if (!event || session_is_inherited(event->session))
        return session_check(event ? event->session : NULL);
    cls_session *session = event->session;
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return fail_no_memory();
    *callback = (struct callback){.event = event, .function = function, .data = data};
    pthread_mutex_lock(&session->waits.lock);
    cls_status status = helper_wake(session, &session->waits.notifier, notify);
    if (status) {
        free(callback);
    } else {
        event->references++;
        list_append(event->done ? &session->waits.callbacks : &event->callbacks, &callback->node);
    }
    pthread_mutex_unlock(&session->waits.lock);
    return status ? status : session_keep_moving(session, true);
}

cls_status cls_event_times(cls_event *event, cls_times *times) {
    if (!event)
        return fail_null("the event");
    if (!event->done || event->status || !event->timed)
        return fail_opencl(CLS_E_INVALID, OPENCL_PROFILING_INFO_NOT_AVAILABLE,
                           "only an event that has succeeded on a CLS_QUEUE_TIMED queue has times");
    *times = event->times;
    return CLS_OK;
}

void cls_event_destroy(cls_event *event) {
    if (!event || session_is_inherited(event->session))
        return;
    cls_session *session = event->session;
    pthread_mutex_lock(&session->waits.lock);
    drop(event);
    pthread_mutex_unlock(&session->waits.lock);
}

void notice_accepted(cls_session *session, const struct message *message) {
    cls_event *event = event_find(session, message->tag);
    if (!event || event->roles) {
        session_reject(session, message);
        return;
    }
    event_release(event);
}

void event_release(cls_event *event) {
    pthread_mutex_lock(&event->session->waits.lock);
    event->released = true;
    session_announce(event->session);
    pthread_mutex_unlock(&event->session->waits.lock);
}

/* With the lock held. Counts that the change leaves alone must not flicker, since others read them.
 */
static void set_streaming(cls_event *event, bool streams) {
    struct event_counts *counts = &event->session->counts;
    if (event->delivered || streams == (bool)(event->roles & ROLE_STREAM))
        return;
    event->roles ^= ROLE_STREAM;
    counts->open_streams += streams ? 1 : (size_t)-1;
    counts->open_pulls += streams ? 1 : (size_t)-1;
    counts->unthrottled = !counts->open_streams || counts->open_user_events;
}

void event_stream(cls_event *event) {
    pthread_mutex_lock(&event->session->waits.lock);
    set_streaming(event, true);
    pthread_mutex_unlock(&event->session->waits.lock);
}

void event_deliver(cls_event *event) {
    pthread_mutex_lock(&event->session->waits.lock);
    set_streaming(event, false);
    event->released = event->delivered = true;
    session_announce(event->session);
    pthread_mutex_unlock(&event->session->waits.lock);
}

void event_hold(cls_event *event) {
    pthread_mutex_lock(&event->session->waits.lock);
    event->references++;
    pthread_mutex_unlock(&event->session->waits.lock);
}
