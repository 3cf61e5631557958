/* Messages to frames and back. */
#include "protocol/wire/schema.h"
#include "unit.h"

#define BYTES(text) ((struct bytes){(text), sizeof(text) - 1})

static msgpack_zone zone;
static struct message message;

/* Decodes a copy of exactly this size, so that a sanitizer sees any read past it. */
static cls_status decode(struct bytes frame) {
    static char *copy;
    free(copy);
    if (!(copy = malloc(GREATER(frame.size, 1))))
        abort();
    memcpy(copy, frame.data, frame.size);
    if (!zone.chunk_size)
        msgpack_zone_init(&zone, 512);
    msgpack_zone_clear(&zone);
    return message_decode((struct bytes){copy, frame.size}, &zone, &message, &error);
}

static struct bytes body_of(const struct buffer *frame) {
    return (struct bytes){frame->data + FRAME_HEADER_BYTES, frame->size - FRAME_HEADER_BYTES};
}

static struct buffer sample_launch(void) {
    const struct msg_arg args[] = {{.array = UINT64_MAX},
                                   {.number = number_from_int(INT64_MIN)},
                                   {.number = number_from_int(0)},
                                   {.number = number_from_real(0.1)},
                                   {.dtype = "int8", .value = {"\0\1", 2}},
                                   {.null = true}};
    struct msg_launch launch = {
        .kernel = 2, .global = {(uint64_t[]){0, 1UL << 40}, 2}, .args = {args, COUNT_OF(args)}};
    struct buffer frame = {0};
    message_encode(&frame, OP_launch, 7, &launch, false);
    return frame;
}

static void a_frame_is_a_little_endian_length_and_a_map_without_defaults(void **state) {
    static const char wanted[] = "\x17\0\0\0\x83\xa2op\xa4read\xa3tag\x01\xa5"
                                 "array\xcd\x01\x2c";
    struct buffer frame = {0};
    message_encode(&frame, OP_read, 1, &(struct msg_read){.array = 300}, false);
    assert_int_equal(frame.size, sizeof wanted - 1);
    assert_memory_equal(frame.data, wanted, frame.size);
    buffer_release(&frame);
}

static void every_kind_of_field_survives(void **state) {
    struct buffer frame = sample_launch();
    assert_int_equal(decode(body_of(&frame)), CLS_OK);
    const struct msg_launch *launch = &message.as.launch;
    const struct msg_arg *args = launch->args.items;
    assert_true(message.op == OP_launch && message.tag == 7 && launch->kernel == 2);
    assert_true(launch->global.count == 2 && launch->global.items[1] == 1UL << 40);
    assert_true(launch->args.count == 6 && !launch->local.count && args[0].array == UINT64_MAX);
    assert_true(args[0].number.kind == NUMBER_NONE && args[1].number.negative == INT64_MIN);
    assert_true(args[2].number.kind == NUMBER_NATURAL && args[3].number.real == 0.1);
    assert_string_equal(args[0].dtype, "");
    assert_string_equal(args[4].dtype, "int8");
    assert_true(args[4].value.size == 2 && !memcmp(args[4].value.data, "\0\1", 2) && args[5].null);
    buffer_release(&frame);
}

static void every_message_is_known_by_its_name(void **state) {
    static const struct message empty;
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++) {
        struct kept_message *kept = message_create(op, &empty.as);
        assert_true(kept && kept->message.op == op);
        assert_in_range(schema_of(op)->count, 0, 64); /* the codec has one bit for each field */
        message_destroy(kept);
    }
}

static void what_a_newer_peer_adds_is_no_failure(void **state) {
    assert_int_equal(decode(BYTES("\x82\xa2op\xa3new\xa3tag\x05")), CLS_OK);
    assert_true(message.op == OP_UNKNOWN && message.tag == 5);
    assert_string_equal(message.name, "new");
    assert_int_equal(decode(BYTES("\x84\xa2op\xa7release\xa1z\x91\x80\x01\x02\xa2id\xc0")), CLS_OK);
    assert_true(message.op == OP_release && !message.as.release.id);
}

static void a_wrong_field_is_named_and_keeps_its_tag(void **state) {
    const struct {
        struct bytes frame;
        const char *text;
    } cases[] = {
        {BYTES("\x83\xa2op\xa7release\xa3tag\x05\xa2id\xff"), "\"id\" must be a non-negative"},
        {BYTES("\x84\xa2op\xa7release\xa3tag\x05\xa2id\x01\xa2id\x02"), "\"id\" is given twice"},
        {BYTES("\x83\xa2op\xa6kernel\xa3tag\x05\xa4name\xa2k\0"), "without NUL"},
        {BYTES("\x83\xa2op\xa6launch\xa3tag\x05\xa6global\x91\xc3"), "\"global\" must be an array"},
        {BYTES("\x83\xa2op\xa6signal\xa3tag\x05\xa6status\xcf\x80\0\0\0\0\0\0\0"), "an integer"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(decode(cases[i].frame), CLS_E_INVALID);
        assert_error_says(cases[i].text);
        assert_int_equal(message.tag, 5);
    }
}

static void no_cut_or_changed_byte_leads_outside_the_frame(void **state) {
    struct buffer frame = sample_launch();
    struct bytes body = body_of(&frame);
    for (size_t size = 0; size < body.size; size++)
        assert_int_equal(decode((struct bytes){body.data, size}), CLS_E_PROTOCOL);
    for (size_t at = FRAME_HEADER_BYTES; at < frame.size; at++) {
        for (int step = 0; step < 256; step++) {
            frame.data[at]++;
            cls_status status = decode(body);
            assert_true(!status || status == CLS_E_INVALID || status == CLS_E_PROTOCOL);
        }
    }
    buffer_release(&frame);
}

static void text_that_is_not_utf8_is_repaired_on_the_way_out(void **state) {
    struct kept_message *kept =
        message_create(OP_error, &(struct msg_error){.message = "\xc3\xa9 \xff \xed\xa0\x80"});
    assert_string_equal(kept->message.as.error.message, "\xc3\xa9 ? ???");
    message_destroy(kept);
}

RUN_TESTS(TEST(a_frame_is_a_little_endian_length_and_a_map_without_defaults),
          TEST(every_kind_of_field_survives), TEST(every_message_is_known_by_its_name),
          TEST(what_a_newer_peer_adds_is_no_failure),
          TEST(a_wrong_field_is_named_and_keeps_its_tag),
          TEST(no_cut_or_changed_byte_leads_outside_the_frame),
          TEST(text_that_is_not_utf8_is_repaired_on_the_way_out))
