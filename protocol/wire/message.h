/* The messages of messages/table.def as C structs, and their msgpack form. */
#pragma once

#include "bounds.h"
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "protocol/array/number.h"

#include <msgpack.h>

struct bytes {
    const void *data;
    size_t size;
};

struct uints {
    const uint64_t *items;
    size_t count;
};

struct ints {
    const int64_t *items;
    size_t count;
};

struct strs {
    const char *const *items;
    size_t count;
};

typedef uint64_t field_uint;
typedef int64_t field_int;
typedef bool field_bool;
typedef const char *field_str; /* after decoding, never NULL and with no NUL inside */
typedef struct bytes field_bytes;
typedef struct number field_number;
typedef struct uints field_uints;
typedef struct ints field_ints;
typedef struct strs field_strs;

#define FIELD(type, name) field_##type name;
#define MESSAGE(name, ...)                                                                         \
    struct msg_##name {                                                                            \
        __VA_ARGS__                                                                                \
    };
#define RECORD(name, ...)                                                                          \
    MESSAGE(name, __VA_ARGS__)                                                                     \
    typedef const struct msg_##name *field_##name;                                                 \
    typedef struct {                                                                               \
        const struct msg_##name *items;                                                            \
        size_t count;                                                                              \
    } field_list_##name;
#include "messages/table.def"
#undef FIELD

enum op {
    OP_UNKNOWN,
#define MESSAGE(name, ...) OP_##name,
#include "messages/table.def"
    OP_COUNT
};

struct message {
    enum op op;
    uint64_t tag;
    const char *name;   /* the op as the peer spelled it */
    struct bytes frame; /* the msgpack map that this was decoded from */
    union {
#define MESSAGE(name, ...) struct msg_##name name;
#include "messages/table.def"
    } as;
};

/* A message that owns all that it points to. */
struct kept_message {
    struct message message;
    msgpack_zone zone;
};

#define FRAME_HEADER_BYTES 4

/* Appends a frame, length included. `body` is the struct msg_<name> of `op`. With `omit_data`, the
 * contents of the last field, `data`, are counted in the length but left to the caller to send. */
void message_encode(struct buffer *out, enum op op, uint64_t tag, const void *body, bool omit_data);

/* Decodes one map. The result points into `frame` and `zone`. An unknown op is not a failure.
 * CLS_E_PROTOCOL: this is no message at all. CLS_E_INVALID: a field has the wrong type, and `op`
 * and `tag` are good. */
cls_status message_decode(struct bytes frame, msgpack_zone *zone, struct message *message,
                          struct error *error);

/* Deep copies; NULL when memory runs out. */
struct kept_message *message_keep(const struct message *message);
struct kept_message *message_create(enum op op, const void *body);
void message_destroy(struct kept_message *kept);

/* Appends the message as one line for a log, with sizes in place of bytes. */
void message_describe(struct buffer *out, const struct message *message);

/* The flags of a REQUEST; see messages/table.def. */
enum { QUEUED = 1, STORED = 2, TRIED = 4 };

/* 0 for what is no request. */
unsigned op_flags(enum op op);
/* A QUEUED request's wait list and queue; NULL for any other message. */
struct uints *request_order(struct message *request, uint64_t *queue);

const char *op_name(enum op op);
bool strs_contain(struct strs list, const char *text);

struct msg_error error_to_message(const struct error *error, bool fatal);
cls_status error_from_message(struct error *error, const struct msg_error *message);
