/* Keeps the commands that were completed early. */
#include "early.h"

/* With the lock held. */
static void forget_ended(struct early_commands *all) {
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].sent->done)
            cls_event_destroy(all->items[i].sent);
        else
            all->items[kept++] = all->items[i];
    }
    all->count = kept;
}

static bool runs_before(const struct early_command *command, uint64_t queue) {
    return queue != UNORDERED_QUEUE && command->queue == queue;
}

bool early_add(struct early_commands *all, cls_event *sent, uint64_t queue) {
    /* Behind a user event, the command could hold others up for good. */
    if (!sent->session->avoids_waits || sent->session->counts.open_user_events)
        return false;
    pthread_mutex_lock(&all->lock);
    all->session = sent->session;
    forget_ended(all);
    size_t at = 0;
    while (at < all->count && !runs_before(&all->items[at], queue))
        at++;
    bool has_room = at < MAX_EARLY_COMMANDS, is_new = at == all->count;
    if (has_room && (is_new || all->items[at].sent->tag < sent->tag)) {
        if (!is_new)
            cls_event_destroy(all->items[at].sent);
        event_hold(sent);
        all->items[at] = (struct early_command){sent, queue};
        all->count += is_new;
    }
    pthread_mutex_unlock(&all->lock);
    return has_room;
}

size_t early_hold(struct early_commands *all, uint64_t queue, cls_event **held) {
    size_t count = 0;
    /* In the child of a fork, the locks may be held for good. */
    if (!all->count || session_is_inherited(all->session))
        return 0;
    pthread_mutex_lock(&all->lock);
    forget_ended(all);
    for (size_t i = 0; i < all->count; i++)
        if (!runs_before(&all->items[i], queue))
            event_hold(held[count++] = all->items[i].sent);
    pthread_mutex_unlock(&all->lock);
    return count;
}

void early_drop(cls_event **held, size_t count) {
    for (size_t i = 0; i < count; i++)
        cls_event_destroy(held[i]);
}

void early_await_later(struct early_commands *all, const cls_event *sent) {
    cls_event *held[MAX_EARLY_COMMANDS];
    size_t count = early_hold(all, UNORDERED_QUEUE, held);
    for (size_t i = 0; i < count && !sent->done; i++)
        if (held[i]->tag > sent->tag)
            (void)cls_event_wait(held[i], CLS_FOREVER);
    early_drop(held, count);
}

void early_release(struct early_commands *all) {
    for (size_t i = 0; i < all->count; i++)
        cls_event_destroy(all->items[i].sent);
}
