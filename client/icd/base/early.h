/* Commands that the program has been told are complete, before the worker has said so. A remote
 * session completes a write once it has taken the bytes. What the program may conclude from that is
 * then made true: the context's later commands wait for these in the worker. */
#pragma once

#include "icd.h"

#define MAX_EARLY_COMMANDS 8
/* In place of a queue's number: */
#define UNORDERED_QUEUE 0
#define SERVICE_QUEUE UINT64_MAX

/* A context's. The last of an in-order queue stands for those before it. */
struct early_commands {
    pthread_mutex_t lock;
    cls_session *_Atomic session;
    atomic_size_t count;
    struct early_command {
        cls_event *sent; /* held */
        uint64_t queue;
    } items[MAX_EARLY_COMMANDS];
};

/* False if the caller must wait for the command after all. */
bool early_add(struct early_commands *all, cls_event *sent, uint64_t queue);
/* Puts those that a new command on this queue must wait for in `held`, which has room for all.
 * Returns their number. */
size_t early_hold(struct early_commands *all, uint64_t queue, cls_event **held);
void early_drop(cls_event **held, size_t count);
/* Waits for those that were sent after this command, since it may be one that they followed. */
void early_await_later(struct early_commands *all, const cls_event *sent);
void early_release(struct early_commands *all);
