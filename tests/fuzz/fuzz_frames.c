/* Frames, however the stream cuts them, and the checks that their fields go through. */
#include "daemon/common/offer.h"
#include "fuzz.h"
#include "protocol/wire/job.h"
#include "protocol/wire/link.h"
#include "protocol/wire/signature.h"

#include <errno.h>

struct source {
    struct stream stream;
    struct bytes input;
    size_t step;
    bool stalls;
};

static void *placed;

static ssize_t read_some(struct stream *stream, void *bytes, size_t size) {
    struct source *source = (struct source *)stream;
    if ((source->stalls = !source->stalls)) {
        errno = EAGAIN;
        return -1;
    }
    size = LESSER(LESSER(size, source->step), source->input.size);
    take(&source->input, bytes, size);
    return (ssize_t)size;
}

static void *place(struct link *link, const struct message *head, size_t size) {
    free(placed);
    return placed = size <= MAX_CHUNK_BYTES ? malloc(size) : NULL;
}

/* What the encoder writes must decode, and then encode to the same bytes. */
static void check_round_trip(const struct message *message) {
    struct kept_message *first = message_create(message->op, &message->as);
    REQUIRE(first && first->message.op == message->op);
    struct kept_message *second = message_create(message->op, &first->message.as);
    REQUIRE(second && second->message.frame.size == first->message.frame.size);
    REQUIRE(
        !memcmp(first->message.frame.data, second->message.frame.data, first->message.frame.size));
    message_destroy(first);
    message_destroy(second);
}

/* The latest of each that has come, for a launch to be checked against. */
struct known {
    struct kept_message *described;
    struct signature signature;
    struct array_type array;
    struct image_type image;
};

static void forget_signature(struct known *known) {
    signature_release(&known->signature);
    message_destroy(known->described);
    known->signature = (struct signature){0};
    known->described = NULL;
}

static void check_launch(const struct known *known, const struct msg_launch *launch) {
    struct launch_check check;
    struct bound_arg bound;
    struct error error;
    if (!known->described || launch_check_begin(&check, &known->signature, 0, launch, &error))
        return;
    for (size_t i = 0; i < launch->args.count; i++) {
        const struct msg_arg *arg = &launch->args.items[i];
        if (launch_check_arg(&check, i, arg, arg->array ? &known->array : NULL, &bound, &error))
            return;
    }
}

static void examine(struct known *known, const struct message *message) {
    struct error error;
    struct array_type type;
    const struct msg_array *array = &message->as.array;
    if (message->op == OP_array &&
        !array_type_parse(&type, array->dtype, array->shape.count, array->shape.items, &error)) {
        REQUIRE(type.bytes / dtype_size(type.dtype) == type.count && *array_type_name(&type).text);
        known->array = type;
    } else if (message->op == OP_image) {
        image_type_parse(&known->image, &message->as.image, &error);
    } else if (message->op == OP_job_keep && message->as.job_keep.output) {
        const struct msg_job_output *output = message->as.job_keep.output;
        REQUIRE(job_output_check(output, &type, &error) || !strchr(output->file, '/'));
    } else if (message->op == OP_offer && !offer_check(&message->as.offer, &error)) {
        static char piece[PIECE_BYTES];
        for (size_t i = 0; i < offer_count(&message->as.offer); i++)
            offer_find_piece(&message->as.offer, i, piece);
    } else if (message->op == OP_launch) {
        check_launch(known, &message->as.launch);
    } else if (message->op == OP_signature) {
        forget_signature(known);
        REQUIRE(known->described = message_keep(message));
        if (signature_init(&known->signature, &known->described->message.as.signature, &error))
            forget_signature(known);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct source source = {.stream.read = read_some, .input = {bytes, size}};
    uint8_t mode = take_byte(&source.input);
    source.step = mode & 3 ? (size_t)1 << (mode & 3) * 5 : 3;
    struct link link;
    REQUIRE(link_init(&link, &source.stream, MAX_FRAME_BYTES));
    link.exact = mode & 4;
    link.place = mode & 8 ? place : NULL;
    struct known known = {.array = {.dtype = CLS_RAW}};
    for (cls_status status = CLS_OK; !status || status == CLS_E_BUSY || status == CLS_E_INVALID;) {
        struct message message;
        struct error error;
        if ((status = link_receive(&link, &message, &error)))
            continue;
        struct buffer line = {0};
        message_describe(&line, &message);
        buffer_release(&line);
        if (message.op)
            check_round_trip(&message);
        examine(&known, &message);
    }
    forget_signature(&known);
    link_release(&link);
    free(placed);
    placed = NULL;
    return 0;
}
