/* Offers an upload's pieces by their digests, and sends those that the daemon lacks.
 *
 * An offered piece may be asked for until its offer is answered. So that a write need not wait for
 * that, the last such pieces are copied, and the caller's memory is released. */
#include "offer.h"

#include "reader.h"
#include "request.h"

#include <stdlib.h>
#include <string.h>

/* How far offers run ahead of their answers and of the bytes asked for. */
#define MAX_OPEN_PIECES (128 * MIB / PIECE_BYTES)
/* What a session keeps in copies. Those that will probably be sent need only fill a round trip. */
#define MAX_COPIED_BYTES (128 * MIB)
#define MAX_COPIED_NEW_BYTES (32 * MIB)
#define PIECES_SENT_IN_A_STEP 4

enum piece_state {
    PIECE_UNREAD,
    PIECE_OFFERED,
    PIECE_ZEROS, /* offered too, but it cannot be asked for */
    PIECE_DUE,   /* it is to be sent */
    PIECE_DELIVERED
};

struct piece {
    struct digest digest;
    enum piece_state state;
    bool is_known;         /* the history had it */
    bool is_offered_again; /* it is not offered a third time */
    uint64_t sendings;     /* the history's, when it was read */
    char *copy;
};

struct offering {
    pthread_mutex_t lock;  /* held for a step, and so taken before sender.lock */
    atomic_bool is_reader; /* the reader has taken over from the caller */
    cls_event *event;
    bool may_push, expects_misses, continues;
    size_t count, read;           /* all pieces, and those that have been hashed */
    size_t open;                  /* those read and not yet delivered */
    size_t due, first_due;        /* none before `first_due` is due */
    size_t borrowed, last_copied; /* pieces that need the caller's memory; none from this one on */
    char *gathered;               /* a piece of memory that is not contiguous */
    struct piece pieces[];
};

bool offering_create(cls_event *event, bool may_push) {
    size_t count = (event->host.bytes + PIECE_BYTES - 1) / PIECE_BYTES;
    struct offering *offering = calloc(1, sizeof *offering + count * sizeof(struct piece));
    if (!offering)
        return false;
    pthread_mutex_init(&offering->lock, NULL);
    offering->event = event;
    offering->may_push = may_push;
    offering->count = offering->borrowed = offering->last_copied = count;
    event->offering = offering;
    return host_contiguous(&event->host) || (offering->gathered = malloc(PIECE_BYTES));
}

static size_t piece_size(const struct offering *offering, size_t index) {
    return LESSER(offering->event->host.bytes - index * PIECE_BYTES, PIECE_BYTES);
}

static void drop_copy(struct offering *offering, size_t index) {
    struct piece *piece = &offering->pieces[index];
    if (piece->copy)
        offering->event->session->outflow.copied -= piece_size(offering, index);
    free(piece->copy);
    piece->copy = NULL;
}

void offering_destroy(struct offering *offering) {
    if (!offering)
        return;
    for (size_t i = 0; i < offering->read; i++)
        drop_copy(offering, i);
    pthread_mutex_destroy(&offering->lock);
    free(offering->gathered);
    free(offering);
}

/* Valid until the next call. */
static const char *piece_bytes(struct offering *offering, size_t index) {
    const struct host *host = &offering->event->host;
    if (offering->pieces[index].copy)
        return offering->pieces[index].copy;
    if (!offering->gathered)
        return host_contiguous(host) + index * PIECE_BYTES;
    host_gather(host, index * PIECE_BYTES, piece_size(offering, index), offering->gathered);
    return offering->gathered;
}

static bool borrows(const struct piece *piece) {
    return !piece->copy && (piece->state == PIECE_OFFERED || piece->state == PIECE_DUE);
}

/* Its bytes must already count as moved. */
static void mark_delivered(struct offering *offering, size_t index) {
    offering->borrowed -= borrows(&offering->pieces[index]);
    offering->pieces[index].state = PIECE_DELIVERED;
    offering->open--;
    drop_copy(offering, index);
}

static void mark_due(struct offering *offering, size_t index) {
    offering->pieces[index].state = PIECE_DUE;
    offering->first_due = offering->due++ ? LESSER(offering->first_due, index) : index;
}

static bool send_offer(struct offering *offering, size_t first, size_t end) {
    if (first == end)
        return true;
    struct digest digests[MAX_OFFERED_PIECES];
    struct msg_offer offer = {.offset = first * PIECE_BYTES,
                              .digests = {digests, (end - first) * sizeof *digests}};
    for (size_t i = first; i < end; i++) {
        digests[i - first] = offering->pieces[i].digest;
        offer.size += piece_size(offering, i);
    }
    cls_session *session = offering->event->session;
    pthread_mutex_lock(&session->sender.lock);
    session->sender.sent_behind += offer.digests.size + REQUEST_OVERHEAD_BYTES;
    pthread_mutex_unlock(&session->sender.lock);
    return request_send_part(session, OP_offer, offering->event->tag, &offer);
}

/* Hashes the next piece, and leaves it to be offered or due. */
static void read_piece(struct offering *offering) {
    struct outflow *outflow = &offering->event->session->outflow;
    size_t index = offering->read++, size = piece_size(offering, index);
    struct piece *piece = &offering->pieces[index];
    const char *bytes = piece_bytes(offering, index);
    offering->open++;
    if (bytes_are_zero(bytes, size)) {
        piece->state = PIECE_ZEROS;
        offering->borrowed--;
        return;
    }
    piece->digest = digest_of(bytes, size);
    pthread_mutex_lock(&outflow->lock);
    if (!outflow->history.is_open) {
        history_open(&outflow->history);
        outflow->doubts_history = outflow->history.was_empty;
    }
    piece->is_known = history_has(&outflow->history, &piece->digest);
    piece->sendings = outflow->history.sendings;
    bool is_new = !piece->is_known && !outflow->doubts_history;
    pthread_mutex_unlock(&outflow->lock);
    offering->expects_misses |= !piece->is_known;
    if (is_new && offering->may_push)
        mark_due(offering, index);
    else
        piece->state = PIECE_OFFERED;
}

static bool can_offer(const struct offering *offering) {
    size_t wanted = LESSER(offering->count - offering->read, MAX_OFFERED_PIECES);
    return wanted && offering->open + wanted <= MAX_OPEN_PIECES;
}

/* It stops at a piece that is due, so that the link has work while the next are hashed. */
static bool offer_next(struct offering *offering) {
    size_t first = offering->read, end = first;
    while (end < LESSER(first + MAX_OFFERED_PIECES, offering->count)) {
        read_piece(offering);
        if (offering->pieces[end].state == PIECE_DUE)
            break;
        end++;
    }
    return send_offer(offering, first, end);
}

/* A piece whose like has been sent since it was offered, as in an array of ones, is offered again.
 */
static bool send_due(struct offering *offering) {
    cls_event *event = offering->event;
    struct outflow *outflow = &event->session->outflow;
    while (offering->pieces[offering->first_due].state != PIECE_DUE)
        offering->first_due++;
    size_t index = offering->first_due, size = piece_size(offering, index);
    struct piece *piece = &offering->pieces[index];
    offering->due--;
    pthread_mutex_lock(&outflow->lock);
    bool is_repeat = !piece->is_offered_again &&
                     history_sent_since(&outflow->history, &piece->digest, piece->sendings);
    if (!is_repeat)
        history_add(&outflow->history, &piece->digest, true);
    pthread_mutex_unlock(&outflow->lock);
    if (is_repeat) {
        piece->state = PIECE_OFFERED;
        piece->is_offered_again = piece->is_known = true;
        return send_offer(offering, index, index + 1);
    }
    event->moved += size; /* before the reply can come */
    struct msg_data part = {.offset = index * PIECE_BYTES,
                            .data = {piece_bytes(offering, index), size}};
    bool sent = outflow_send(event, part, offering->continues);
    offering->continues = offering->due || offering->may_push;
    mark_delivered(offering, index);
    return sent;
}

/* Pieces that are about to be pushed are not worth a copy. */
static bool can_copy(const struct offering *offering) {
    size_t limit = offering->expects_misses ? MAX_COPIED_NEW_BYTES : MAX_COPIED_BYTES;
    bool is_pushing = offering->may_push && offering->due;
    return offering->borrowed && offering->last_copied && offering->read == offering->count &&
           !is_pushing &&
           offering->event->session->outflow.copied + offering->borrowed * PIECE_BYTES <= limit;
}

/* From the end, since the first pieces are the next to be answered and sent. If memory runs out,
 * the caller waits for the answers instead. */
static void copy_some(struct offering *offering) {
    for (size_t copied = 0; offering->last_copied && copied < MAX_OFFERED_PIECES;) {
        size_t index = --offering->last_copied, size = piece_size(offering, index);
        struct piece *piece = &offering->pieces[index];
        if (!borrows(piece) || !(piece->copy = malloc(size)))
            continue;
        host_gather(&offering->event->host, index * PIECE_BYTES, size, piece->copy);
        offering->event->session->outflow.copied += size;
        offering->borrowed--;
        copied++;
    }
}

static bool has_work(const struct offering *offering) {
    return !offering->event->done && (can_offer(offering) || offering->due || can_copy(offering));
}

static void report_progress(struct offering *offering) {
    if (!offering->open && offering->read == offering->count)
        event_deliver(offering->event);
    else if (!offering->borrowed && !offering->event->released)
        event_release(offering->event);
}

/* False: the connection has failed. */
static bool step(struct offering *offering) {
    bool sent = !can_offer(offering) || offer_next(offering);
    for (size_t i = 0; sent && offering->due && i < PIECES_SENT_IN_A_STEP; i++)
        sent = send_due(offering);
    if (!sent)
        return false;
    if (can_copy(offering))
        copy_some(offering);
    report_progress(offering);
    return true;
}

bool offering_begin(cls_event *event) {
    struct offering *offering = event->offering;
    bool sent = true;
    for (bool goes_on = true; goes_on && !offering->is_reader;) {
        pthread_mutex_lock(&offering->lock);
        goes_on = has_work(offering) && (sent = step(offering));
        pthread_mutex_unlock(&offering->lock);
    }
    return sent;
}

bool offering_advance(cls_event *event) {
    struct offering *offering = event->offering;
    pthread_mutex_lock(&offering->lock);
    bool has_more = has_work(offering) && step(offering) && has_work(offering);
    pthread_mutex_unlock(&offering->lock);
    return has_more;
}

/* The daemon is not trusted with the caller's memory, so it may ask only for what is on offer. */
static bool answer_fits(const struct offering *offering, const struct msg_lacks *lacks) {
    uint64_t total = offering->event->host.bytes, size = 0;
    if (lacks->offset % PIECE_BYTES || lacks->offset >= total || !lacks->size ||
        lacks->size > LESSER(total - lacks->offset, MAX_OFFERED_PIECES * PIECE_BYTES))
        return false;
    uint64_t wanted = lacks->pieces;
    for (size_t index = lacks->offset / PIECE_BYTES; size < lacks->size; index++, wanted >>= 1) {
        enum piece_state state = offering->pieces[index].state;
        if (state != PIECE_OFFERED && (state != PIECE_ZEROS || wanted & 1))
            return false;
        size += piece_size(offering, index);
    }
    return size == lacks->size && !wanted;
}

static void take_answer(struct offering *offering, size_t index, bool is_lacking) {
    struct outflow *outflow = &offering->event->session->outflow;
    const struct piece *piece = &offering->pieces[index];
    if (piece->state == PIECE_OFFERED && !piece->is_known) {
        pthread_mutex_lock(&outflow->lock);
        outflow->doubts_history = !is_lacking;
        if (!is_lacking)
            history_add(&outflow->history, &piece->digest, false);
        pthread_mutex_unlock(&outflow->lock);
    }
    if (is_lacking) {
        offering->expects_misses = true;
        mark_due(offering, index);
        return;
    }
    offering->event->moved += piece_size(offering, index);
    mark_delivered(offering, index);
}

void notice_lacks(cls_session *session, const struct message *message) {
    const struct msg_lacks *lacks = &message->as.lacks;
    cls_event *event = event_find(session, message->tag);
    struct offering *offering = event ? event->offering : NULL;
    if (!offering) {
        session_reject(session, message);
        return;
    }
    offering->is_reader = true;
    pthread_mutex_lock(&offering->lock);
    bool fits = answer_fits(offering, lacks);
    for (size_t i = 0; fits && i * PIECE_BYTES < lacks->size; i++)
        take_answer(offering, lacks->offset / PIECE_BYTES + i, lacks->pieces >> i & 1);
    report_progress(offering);
    pthread_mutex_unlock(&offering->lock);
    if (!fits)
        session_reject(session, message);
    else if (!list_linked(&event->in_pulled))
        list_append(&session->pulled, &event->in_pulled);
}
