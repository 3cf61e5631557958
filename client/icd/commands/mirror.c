/* Decides when a mirrored object's changes travel, from the commands that use its memory. */
#include "mirror.h"

#include "common/os/shared_memory.h"
#include "twin.h"
#include "use.h"

/* More changes than this are sent sooner in whole blocks, after the work that writes between them.
 */
#define FEW_RUNS 64

static bool may_be_gated(cl_context context) {
    return context->session->counts.open_user_events > 0;
}

bool mirrors_are_needed(cl_context context) {
    for (cl_uint i = 0; i < context->device_count; i++)
        if (!(context->devices[i]->type & CL_DEVICE_TYPE_CPU) &&
            !device_number(context->devices[i], CL_DEVICE_HOST_UNIFIED_MEMORY))
            return false;
    return true;
}

cls_status mirror_open(cl_mem root) {
    struct mirrors *mirrors = &root->context->mirrors;
    char *twin = pages_map(root->size, true);
    if (!twin)
        return fail_no_memory();
    cls_status status = CLS_OK;
    pthread_mutex_lock(&mirrors->lock);
    root->host = root->host_pointer ? root->host_pointer : root->copy;
    list_append(&mirrors->roots, &root->in_mirrors);
    mirrors->count++;
    root->twin = twin;
    if (!root->unsent) {
        twin_fill(root);
        status = twin_pull(root, (struct range){0, root->size});
        root->stale = status != CLS_OK;
    }
    pthread_mutex_unlock(&mirrors->lock);
    return status;
}

const void *mirror_fill(cl_mem root) {
    twin_fill(root);
    return root->twin;
}

/* With the lock held, as are the next few. With `only`, other objects are left alone. */
static cls_status pull_finished(cl_context context, cl_mem only) {
    bool any = false;
    LIST_EACH (struct use, use, &context->mirrors.uses, node) {
        if ((only && use->root != only) || !use_forget_ended(use))
            continue;
        if (use->writes && !use->by_address) {
            use->root->due = range_hull(use->root->due, use->range);
            any = true;
        }
        if (!use_oldest(use))
            use_destroy(use);
    }
    cls_status status = CLS_OK;
    if (!any)
        return status;
    LIST_EACH (struct _cl_mem, root, &context->mirrors.roots, in_mirrors) {
        cls_status own = root->due.end ? twin_pull(root, root->due) : CLS_OK;
        root->due = (struct range){0};
        root->stale |= own != CLS_OK;
        status = own ? own : status;
    }
    return status;
}

/* With `running`, those that cannot have started do not count. */
static struct use *find_writer(cl_mem root, bool running) {
    LIST_EACH (struct use, use, &root->context->mirrors.uses, node)
        if (use->root == root && use->writes && !use->by_address &&
            (!running || use_may_be_running(use)))
            return use;
    return NULL;
}

/* Whoever waits for those commands is told of their failure, and a map finds the object stale. */
static void await_writers(cl_mem root) {
    for (struct use *writer; (writer = find_writer(root, false));) {
        cls_event *last = use_last_unfinished(writer);
        if (last)
            (void)cls_event_wait(last, CLS_FOREVER);
        (void)pull_finished(root->context, root);
    }
}

static cls_status push(cl_mem root, struct range range) {
    bool complete;
    size_t exact_runs = 0;
    if (find_writer(root, true))
        exact_runs = may_be_gated(root->context) ? SIZE_MAX : FEW_RUNS;
    cls_status status = twin_push(root, range, exact_runs, &complete);
    if (status || complete)
        return status;
    await_writers(root);
    return twin_push(root, range, 0, &complete);
}

/* In the child of a fork, the lock may be held for good, and no command will end. */
static bool lock(cl_context context) {
    if (!context->mirrors.count || session_is_inherited(context->session))
        return false;
    pthread_mutex_lock(&context->mirrors.lock);
    return true;
}

static cls_status unlock(cl_context context, cls_status status) {
    pthread_mutex_unlock(&context->mirrors.lock);
    return status;
}

cls_status mirrors_pull(cl_context context) {
    return lock(context) ? unlock(context, pull_finished(context, NULL)) : CLS_OK;
}

bool mirrors_are_idle(cl_context context) {
    if (!lock(context))
        return true;
    bool are_idle = list_empty(&context->mirrors.uses);
    (void)unlock(context, CLS_OK);
    return are_idle;
}

cls_status mirrors_signal(cl_context context, cls_event *event, cl_int status) {
    if (!lock(context))
        return cls_event_signal(event, status);
    cls_status pushed = CLS_OK;
    (void)pull_finished(context, NULL);
    LIST_EACH (struct use, use, &context->mirrors.uses, node) {
        bool complete;
        size_t exact_runs = find_writer(use->root, true) ? SIZE_MAX : 0;
        /* A program that cancels the work on an object that it has released may have freed it. */
        bool is_abandoned = status && !use->root->object.holds;
        if (!pushed && !use->by_address && !is_abandoned && use_last_unfinished(use))
            pushed = twin_push(use->root, use->range, exact_runs, &complete);
    }
    cls_status signalled = cls_event_signal(event, pushed ? CL_OUT_OF_RESOURCES : status);
    return unlock(context, signalled ? signalled : pushed);
}

cls_status mirror_check(cl_mem root) {
    if (!lock(root->context))
        return CLS_OK;
    cls_status status = root->stale ? twin_pull(root, (struct range){0, root->size}) : CLS_OK;
    root->stale = status != CLS_OK;
    return unlock(root->context, status);
}

static void resume(cls_event *last, cls_status status, void *data) {
    cl_mem root = data;
    root->resume(root);
}

bool mirror_postpone(cl_mem root, void (*then)(void *)) {
    if (!root->twin || !lock(root->context))
        return false;
    if (!may_be_gated(root->context))
        await_writers(root);
    (void)pull_finished(root->context, root);
    cls_event *last = NULL;
    LIST_EACH (struct use, use, &root->context->mirrors.uses, node)
        if (use->root == root && !use->by_address && (use->writes || may_be_gated(root->context)))
            last = use_oldest(use);
    root->resume = then;
    if (last)
        (void)cls_event_notify(last, resume, root); /* if this fails, the root is never freed */
    (void)unlock(root->context, CLS_OK);
    return last != NULL;
}

void mirror_close(cl_mem root) {
    if (!root->twin || !lock(root->context))
        return;
    LIST_EACH (struct use, use, &root->context->mirrors.uses, node)
        if (use->root == root)
            use_destroy(use);
    list_remove(&root->in_mirrors);
    root->context->mirrors.count--;
    (void)unlock(root->context, CLS_OK);
    pages_unmap(root->twin, root->size);
    root->twin = NULL;
}

/* The part of the root's host memory that lies at these addresses. It may be empty. */
static struct range overlap(cl_mem root, const char *address, size_t size) {
    uintptr_t base = (uintptr_t)root->host;
    uintptr_t start = GREATER((uintptr_t)address, base);
    uintptr_t end = LESSER((uintptr_t)address + size, base + root->size);
    return start < end ? (struct range){start - base, end - base} : (struct range){0};
}

static bool is_mirrored(const struct touch *touch) {
    return touch->memory && touch->memory->root->twin;
}

/* Whether earlier work writes these bytes, and does not do it where this touch would see them. */
static bool is_written_elsewhere(cl_context context, const struct touch *touch, bool unfinished) {
    cl_mem root = touch->memory ? touch->memory->root : NULL;
    struct range own = root ? touch_range(touch) : (struct range){0, touch->size};
    const char *address = (root ? root->host : touch->address) + own.start;
    LIST_EACH (struct use, use, &context->mirrors.uses, node) {
        struct range common = overlap(use->root, address, own.end - own.start);
        bool same_way = use->by_address ? !root : use->root == root;
        bool overlaps = common.start < use->range.end && use->range.start < common.end;
        if (use->writes && !same_way && overlaps && (!unfinished || use_last_unfinished(use)))
            return true;
    }
    return false;
}

static cls_status begin_touch(cl_context context, const struct touch *touch, bool *must_pause) {
    cls_status status = CLS_OK;
    if (is_written_elsewhere(context, touch, true))
        *must_pause = true;
    else if (is_written_elsewhere(context, touch, false))
        status = pull_finished(context, NULL);
    if (status || !touch->memory || !twin_differs(touch->memory->root, touch_range(touch)))
        return status;
    (void)pull_finished(context, touch->memory->root);
    return push(touch->memory->root, touch_range(touch));
}

static bool concerns_mirrors(cl_context context, const struct touch *touch) {
    if (touch->memory || !touch->address)
        return is_mirrored(touch);
    LIST_EACH (struct _cl_mem, root, &context->mirrors.roots, in_mirrors)
        if (overlap(root, touch->address, touch->size).end)
            return true;
    return false;
}

cls_status mirrors_begin_work(struct work *work, bool *must_pause) {
    cl_context context = work->queue->context;
    if (!work->touches.count || !lock(context))
        return CLS_OK;
    cls_status status = CLS_OK;
    for (size_t i = 0; i < work->touches.count && !status; i++) {
        if (!concerns_mirrors(context, &work->touches.items[i]))
            continue;
        work->mirrored = true;
        status = begin_touch(context, &work->touches.items[i], must_pause);
    }
    return work->mirrored ? status : unlock(context, status);
}

static void record(cl_context context, const struct use *use, cls_event *sent, cls_event *gate) {
    if (use_record(context, use, sent, gate))
        return;
    /* The program's memory would silently lack the command's results. */
    (void)fail_no_memory();
    session_fail(context->session, thread_error());
}

static void record_touch(const struct work *work, const struct touch *touch, cls_event *sent) {
    cl_context context = work->queue->context;
    bool in_order = queue_is_in_order(work->queue);
    struct use use = {.writes = touch->writes,
                      .by_address = !touch->memory,
                      .queue = in_order ? work->queue->number : 0};
    cls_event *gate = work->gate ? work->gate : work->queue->gate;
    /* A command that only reads has all that it needs, unless it starts after a user event. */
    if (is_mirrored(touch) && (touch->writes || may_be_gated(context))) {
        use.root = touch->memory->root;
        use.range = touch_range(touch);
        record(context, &use, sent, gate);
    }
    if (touch->memory || !touch->address || !touch->writes)
        return;
    LIST_EACH (struct _cl_mem, root, &context->mirrors.roots, in_mirrors) {
        use.root = root;
        use.range = overlap(root, touch->address, touch->size);
        if (use.range.end)
            record(context, &use, sent, gate);
    }
}

void mirrors_end_work(struct work *work, bool submitted, cls_event *sent) {
    cl_command_queue queue = work->queue;
    bool closes_queue = submitted && work->gate && queue_is_in_order(queue);
    if (!work->mirrored && !(closes_queue && lock(queue->context)))
        return;
    if (closes_queue) {
        cls_event_destroy(queue->gate);
        event_hold(queue->gate = work->gate);
    }
    for (size_t i = 0; submitted && work->mirrored && i < work->touches.count; i++)
        record_touch(work, &work->touches.items[i], sent);
    (void)unlock(work->queue->context, CLS_OK);
}
