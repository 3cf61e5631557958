/* The checked cursor against msgpack-c's unpacker, on random values and on damaged ones. */
#include "protocol/wire/cursor.h"
#include "unit.h"

#include <msgpack.h>

#define ROUNDS 20000
#define MAX_DEPTH 4

static uint64_t state = 1;

static uint64_t random_bits(void) {
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

/* Of every width that msgpack has. */
static uint64_t random_number(unsigned most_bits) {
    return random_bits() >> (63 - random_bits() % most_bits);
}

static void pack_random(msgpack_packer *packer, int depth) {
    static const char bytes[1 << 17];
    size_t size = random_number(depth ? 9 : 17), count = random_number(5);
    double real;
    uint64_t bits = random_bits();
    memcpy(&real, &bits, sizeof real);
    switch (random_bits() % (depth < MAX_DEPTH ? 11 : 9)) {
    case 0:
        msgpack_pack_nil(packer);
        break;
    case 1:
        (bits & 1 ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case 2:
        msgpack_pack_uint64(packer, random_number(64));
        break;
    case 3:
        msgpack_pack_int64(packer, -(int64_t)random_number(63) - 1);
        break;
    case 4:
        msgpack_pack_double(packer, real);
        break;
    case 5:
        msgpack_pack_float(packer, (float)count / 3);
        break;
    case 6:
        msgpack_pack_str_with_body(packer, bytes, size);
        break;
    case 7:
        msgpack_pack_bin_with_body(packer, bytes, size);
        break;
    case 8:
        msgpack_pack_ext_with_body(packer, bytes, size, 1);
        break;
    default:
        (bits & 1 ? msgpack_pack_map : msgpack_pack_array)(packer, count);
        for (size_t i = 0; i < count * (1 + (bits & 1)); i++)
            pack_random(packer, depth + 2);
    }
}

static void expect_token(struct token token, enum token_kind kind, uint64_t value) {
    assert_int_equal(token.kind, kind);
    assert_int_equal(token.value, value);
}

static void expect_same(struct cursor *cursor, const msgpack_object *object) {
    struct token token = cursor_next(cursor);
    const msgpack_object_union *via = &object->via;
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        assert_int_equal(token.kind, TOKEN_NIL);
        break;
    case MSGPACK_OBJECT_BOOLEAN:
        expect_token(token, TOKEN_BOOL, via->boolean);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        expect_token(token, TOKEN_NATURAL, via->u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        expect_token(token, TOKEN_NEGATIVE, via->u64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        expect_token(token, TOKEN_REAL, via->u64);
        break;
    case MSGPACK_OBJECT_STR:
    case MSGPACK_OBJECT_BIN:
        expect_token(token, object->type == MSGPACK_OBJECT_STR ? TOKEN_STR : TOKEN_BIN,
                     via->bin.size);
        assert_memory_equal(cursor_bytes(cursor, token), via->bin.ptr, via->bin.size);
        break;
    case MSGPACK_OBJECT_EXT:
        assert_int_equal(token.kind, TOKEN_EXT);
        break;
    case MSGPACK_OBJECT_ARRAY:
        expect_token(token, TOKEN_ARRAY, via->array.size);
        for (size_t i = 0; i < via->array.size; i++)
            expect_same(cursor, &via->array.ptr[i]);
        break;
    case MSGPACK_OBJECT_MAP:
        expect_token(token, TOKEN_MAP, via->map.size);
        for (size_t i = 0; i < via->map.size; i++) {
            expect_same(cursor, &via->map.ptr[i].key);
            expect_same(cursor, &via->map.ptr[i].val);
        }
    }
}

/* msgpack-c allocates for a claimed count before it looks for the elements. */
static bool claims_too_much(const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i + 2 < size; i++)
        if ((bytes[i] == 0xdd || bytes[i] == 0xdf) && (bytes[i + 1] || bytes[i + 2]))
            return true;
    return false;
}

/* Returns whether the bytes start with a whole value. */
static bool compare(const char *given, size_t size) {
    unsigned char *bytes = memcpy(malloc(size), given, size); /* so that ASan sees an overrun */
    struct cursor start = {bytes, bytes + size}, skipping = start;
    cursor_skip_inside(&skipping, cursor_next(&skipping));
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t used = 0;
    if (!skipping.bad || !claims_too_much(bytes, size)) {
        msgpack_unpack_return result = msgpack_unpack_next(&unpacked, (char *)bytes, size, &used);
        assert_int_equal(result == MSGPACK_UNPACK_SUCCESS, !skipping.bad);
    }
    if (!skipping.bad) {
        expect_same(&start, &unpacked.data);
        assert_int_equal(start.at - bytes, used);
        assert_ptr_equal(skipping.at, start.at);
    }
    msgpack_unpacked_destroy(&unpacked);
    free(bytes);
    return !skipping.bad;
}

static void both_read_the_same_and_refuse_the_same(void **unused) {
    size_t refused = 0, accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        msgpack_sbuffer frame;
        msgpack_packer packer;
        msgpack_sbuffer_init(&frame);
        msgpack_packer_init(&packer, &frame, msgpack_sbuffer_write);
        pack_random(&packer, 0);
        assert_true(compare(frame.data, frame.size));
        if (frame.size > 1)
            assert_false(compare(frame.data, 1 + random_bits() % (frame.size - 1)));
        for (int i = 0; i < 4; i++) {
            frame.data[random_number(8) % frame.size] = (char)random_bits();
            *(compare(frame.data, frame.size) ? &accepted : &refused) += 1;
        }
        msgpack_sbuffer_destroy(&frame);
    }
    assert_true(refused > ROUNDS / 10 && accepted > ROUNDS / 10);
}

RUN_TESTS(TEST(both_read_the_same_and_refuse_the_same))
