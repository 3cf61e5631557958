/* Keeps a remote buffer's known bytes, and decides what to read ahead. */
#include "known.h"

#include "use.h"

/* A buffer this small is read ahead on a guess, and a write this small is kept. */
#define SMALL_BYTES (4 * KIB)
/* Beside a larger transfer, a round trip counts for little. */
#define MAX_AHEAD_BYTES MIB

static bool lock(cl_mem root) {
    cl_context context = root->context;
    if (!context->session->avoids_waits || root->type != CL_MEM_OBJECT_BUFFER ||
        session_is_inherited(context->session))
        return false;
    pthread_mutex_lock(&context->lock);
    return true;
}

static void unlock(cl_mem root) {
    pthread_mutex_unlock(&root->context->lock);
}

/* With the lock held, as is the next. */
static void forget(struct known *known) {
    list_remove(&known->in_written);
    free(known->bytes);
    known->bytes = NULL;
    known->was_awaited = false;
    known->version++;
}

/* Takes over `bytes`. */
static void install(struct known *known, char *bytes, struct range range, uint64_t version) {
    if (known->version != version) {
        free(bytes);
        return;
    }
    list_remove(&known->in_written);
    free(known->bytes);
    known->bytes = bytes;
    known->range = range;
}

void known_note_write(cl_mem root) {
    if (!lock(root))
        return;
    if (!root->known.version && root->size <= SMALL_BYTES)
        root->known.wanted = (struct range){0, root->size};
    forget(&root->known);
    list_append(&root->context->written, &root->known.in_written);
    unlock(root);
}

void known_forget(cl_mem root) {
    if (!lock(root))
        return;
    forget(&root->known);
    unlock(root);
}

uint64_t known_version(cl_mem root) {
    return root->known.version;
}

/* False if the part is no plain range of a buffer. */
static bool find_range(const struct part *part, struct range *range) {
    struct touch touch = part_touch(part, false);
    *range = touch_range(&touch);
    return !part->boxed && part->memory->type == CL_MEM_OBJECT_BUFFER && part->size &&
           part->memory->context->queues_made == 1;
}

char *known_copy(const struct part *part, const void *bytes) {
    struct range range;
    char *copy = part->size <= SMALL_BYTES && find_range(part, &range) ? malloc(part->size) : NULL;
    return copy ? memcpy(copy, bytes, part->size) : NULL;
}

void known_keep(const struct part *part, char *copy, uint64_t version) {
    cl_mem root = part->memory->root;
    struct range range;
    if (!find_range(part, &range) || !lock(root)) {
        free(copy);
        return;
    }
    install(&root->known, copy, range, version + 1);
    unlock(root);
}

/* With the lock held. NULL unless all of the range is known. */
static const char *bytes_of(const struct known *known, struct range range) {
    bool is_known =
        known->bytes && known->range.start <= range.start && range.end <= known->range.end;
    return is_known ? known->bytes + (range.start - known->range.start) : NULL;
}

bool known_read(const struct part *part, void *to) {
    cl_mem root = part->memory->root;
    struct known *known = &root->known;
    struct range range;
    if (!find_range(part, &range) || !lock(root))
        return false;
    const char *bytes = bytes_of(known, range);
    if (bytes)
        memcpy(to, bytes, part->size);
    if (known->was_awaited)
        known->wanted = range_hull(known->wanted, range);
    unlock(root);
    return bytes != NULL;
}

bool known_matches(const struct part *part, const void *bytes) {
    cl_mem root = part->memory->root;
    struct range range;
    if (!find_range(part, &range) || !lock(root))
        return false;
    const char *kept = bytes_of(&root->known, range);
    bool matches = kept && !memcmp(kept, bytes, part->size);
    unlock(root);
    return matches;
}

/* Picks among the buffers that were written last. One is picked again only if it is then read. */
static void choose(struct reads_ahead *reads, cl_context context) {
    size_t room = MAX_AHEAD_BYTES;
    pthread_mutex_lock(&context->lock);
    for (cl_mem root; (root = LIST_LAST_OF(&context->written, struct _cl_mem, known.in_written));) {
        struct known *known = &root->known;
        size_t size = known->wanted.end - known->wanted.start;
        if (size && size <= room && reads->count < MAX_READS_AHEAD && object_try_hold(root)) {
            reads->items[reads->count++] = (struct read_ahead){root, known->wanted, known->version};
            room -= size;
        }
        list_remove(&known->in_written);
        known->wanted = (struct range){0};
        known->was_awaited = true;
    }
    pthread_mutex_unlock(&context->lock);
}

void reads_ahead_begin(struct reads_ahead *reads, cl_command_queue queue) {
    cl_context context = queue->context;
    cls_session *session = context->session;
    reads->count = 0;
    if (!session->avoids_waits || context->queues_made != 1 || !queue_is_in_order(queue) ||
        session->counts.open_user_events || session_check(session))
        return;
    choose(reads, context);
    for (struct read_ahead *read = reads->items; read < reads->items + reads->count; read++) {
        size_t size = read->range.end - read->range.start;
        struct order order;
        if (!(read->bytes = malloc(size)) ||
            order_init(&order, session, CLS_OPTIONS(cls_order, .queue = queue->remote)))
            continue;
        (void)part_move(&order, &(struct part){read->root, read->range.start, size},
                        &(struct host){.data = read->bytes, .run = size, .bytes = size}, false,
                        false, &read->sent);
    }
}

void reads_ahead_end(struct reads_ahead *reads) {
    for (struct read_ahead *read = reads->items; read < reads->items + reads->count; read++) {
        if (read->sent && !cls_event_wait(read->sent, CLS_FOREVER) && lock(read->root)) {
            install(&read->root->known, read->bytes, read->range, read->version);
            unlock(read->root);
        } else {
            free(read->bytes);
        }
        cls_event_destroy(read->sent);
        object_drop(read->root);
    }
}
