/* Values: the contents of arrays, which are stored on the device or are still to be computed.
 *
 * A deferred value is a step with edges to the values that it reads. What it reads never changes: a
 * write to stored memory first gives its readers other memory, or computes them. All of this is
 * under the session's deferred.lock. */
#pragma once

#include "client/core/core.h"
#include "kernels/plan/fused.h"

/* Elements of a value, which is laid out row-major whether it is stored or not. */
struct source {
    struct value *value;
    struct layout layout;
};

struct edge {
    struct list in_readers;
    struct value *reader;
    struct source source; /* with the reader's shape */
    bool is_whole;        /* it is all of the source, as that lies */
};

struct value {
    struct array_type type;
    enum node_kind kind; /* NODE_ARRAY once it is stored */
    enum function_id function;
    enum index_mode mode;
    unsigned char constant[16];
    uint32_t id; /* of the worker's array, once it is stored */

    /* It lives while it has any of these three. */
    struct variable *variable;
    unsigned holds;
    size_t reader_count;
    struct list readers;

    struct list in_deferred; /* while it has a variable, and is not stored */
    struct list in_kept;  /* a named session may know its memory by a name, so that stays its own */
    bool was_used;        /* a kernel has computed it or, since it was stored, read it */
    bool is_loop_carried; /* after such a use, its variable went to a newer value or away */
    bool was_cut;         /* it was stored only because its chain had grown long */
    bool is_blank;        /* a constant whose memory need not be filled */
    size_t size;          /* at least the number of steps that compute it */
    /* A hash of the shape of its nearest steps, for each depth; and the least of its sources'. */
    uint32_t shapes[3], least_shape;

    /* For whatever walk of the graph has this stamp. */
    uint64_t stamp;
    size_t ending_edges; /* from readers that a kernel leaves no need of */
    bool stays_deferred;

    size_t edge_count;
    struct edge edges[];
};

/* Each of these gives a value with one hold, or NULL with the thread's error set. */
struct value *value_create(enum node_kind kind, const struct array_type *type);
struct value *value_constant(const struct array_type *type, const void *element);
/* `step` has the kind, the dtype, and any function or mode. The sources broadcast to `shape`. */
struct value *value_compute(cls_session *session, const struct node *step,
                            const struct array_type *shape, const struct source *sources,
                            size_t count);
struct value *value_convert(cls_session *session, struct source source, cls_dtype dtype,
                            const struct array_type *shape);

static inline struct value *value_hold(struct value *value) {
    value->holds++;
    return value;
}
/* Accepts NULL. */
void value_drop(cls_session *session, struct value *value);

static inline bool value_is_stored(const struct value *value) {
    return value->kind == NODE_ARRAY;
}
struct source value_whole(struct value *value);

/* Takes it off the session's list of deferred values, if it is there. */
void value_unlist(cls_session *session, struct value *value);
/* Notes that the worker's array with this id has its elements. */
void value_set_stored(cls_session *session, struct value *value, uint32_t id);
/* Makes a deferred value that has an edge a copy of the source, which has the same elements. */
void value_set_copy(cls_session *session, struct value *value, struct source source);
/* Has all that reads `from` read `to`, which has the same type and elements. Both are held. */
void value_move_readers(struct value *from, struct value *to);

#define DIVISION_COST 8
/* A rough count of the instructions that one element takes, counted no further than past `limit`.
 */
unsigned value_cost(const struct value *value, unsigned limit);
/* Whether work of this shape is large, and uses each of several elements many times over. */
bool is_widely_broadcast(const struct array_type *type, const struct array_type *shape);
/* Whether a device would read each of the elements from a cache line of its own. */
bool is_scattered(const struct layout *layout);
/* Whether some step behind it reads scattered elements. It takes as long as the value's cost. */
bool value_gathers(const struct value *value);
/* Whether so many steps are deferred behind this new value that it should be computed now. */
bool value_is_due(cls_session *session, struct value *value);
/* The memory that only deferred work like this value's keeps from being freed. */
uint64_t value_retained_bytes(cls_session *session, struct value *value);
