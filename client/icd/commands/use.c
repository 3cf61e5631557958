/* The unfinished commands that use a mirrored object's memory. */
#include "use.h"

struct use_command {
    cls_event *sent, *gate; /* held */
};

static size_t count_of(const struct use *use) {
    return use->commands.size / sizeof(struct use_command);
}

static struct use_command *command_at(const struct use *use, size_t index) {
    return (struct use_command *)(void *)use->commands.data + index;
}

static void forget_oldest(struct use *use) {
    const struct use_command *oldest = command_at(use, use->ended++);
    cls_event_destroy(oldest->sent);
    cls_event_destroy(oldest->gate);
}

static struct use *find(cl_context context, const struct use *like) {
    LIST_EACH (struct use, use, &context->mirrors.uses, node)
        if (use->queue == like->queue && use->root == like->root && use->writes == like->writes &&
            use->by_address == like->by_address)
            return use;
    return NULL;
}

bool use_record(cl_context context, const struct use *like, cls_event *sent, cls_event *gate) {
    struct use *use = like->queue ? find(context, like) : NULL;
    if (!use) {
        if (!(use = malloc(sizeof *use)))
            return false;
        *use = *like;
        list_append(&context->mirrors.uses, &use->node);
    }
    use->range = range_hull(use->range, like->range);
    buffer_append(&use->commands, &(struct use_command){sent, gate}, sizeof(struct use_command));
    if (use->commands.failed) {
        use_destroy(use);
        return false;
    }
    event_hold(sent);
    if (gate)
        event_hold(gate);
    return true;
}

void use_destroy(struct use *use) {
    list_remove(&use->node);
    while (use_oldest(use))
        forget_oldest(use);
    buffer_release(&use->commands);
    free(use);
}

bool use_forget_ended(struct use *use) {
    bool any = false;
    for (; use_oldest(use) && use_oldest(use)->done; any = true)
        forget_oldest(use);
    /* A pipeline that never runs dry must not grow the list forever. */
    if (use->ended > count_of(use) / 2) {
        use->commands.size -= use->ended * sizeof(struct use_command);
        memmove(use->commands.data, command_at(use, use->ended), use->commands.size);
        use->ended = 0;
    }
    return any;
}

cls_event *use_oldest(const struct use *use) {
    return use->ended < count_of(use) ? command_at(use, use->ended)->sent : NULL;
}

cls_event *use_last_unfinished(const struct use *use) {
    for (size_t i = count_of(use); i > use->ended; i--)
        if (!command_at(use, i - 1)->sent->done)
            return command_at(use, i - 1)->sent;
    return NULL;
}

bool use_may_be_running(const struct use *use) {
    const cls_event *gate = command_at(use, use->ended)->gate;
    return !gate || gate->signalled;
}
