/* Packed bytes. The input is unpacked as a peer's `data`, and is also packed and unpacked again. */
#include "fuzz.h"
#include "protocol/wire/packing.h"

#include <zstd.h>

/* The output has exactly the size that was claimed, so ASan sees any byte past it. */
static void unpack_anything(struct bytes input) {
    uint32_t size;
    take(&input, &size, sizeof size);
    struct msg_packing packing = {.size = size % (2 * MAX_CHUNK_BYTES),
                                  .planes = take_byte(&input)};
    packing.zeros = take_until(&input, SEPARATOR);
    char *plain = malloc(LESSER(packing.size, MAX_CHUNK_BYTES));
    struct error error;
    cls_status status = unpack(&packing, input, plain, &error);
    REQUIRE(!status || status == CLS_E_PROTOCOL);
    free(plain);
}

/* Each byte of the input stands for a run, so that whole blocks of zeros are likely. */
static void pack_and_unpack(struct bytes input) {
    static ZSTD_CCtx *context;
    static struct packed_bytes packed;
    size_t planes = (size_t)1 << take_byte(&input) % 4, run = 1 + take_byte(&input);
    size_t size = LESSER(input.size * run, 32 * KIB);
    char *bytes = malloc(size), *again = malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(((const uint8_t *)input.data)[i / run] * (1 + i % 3));
    if (!context)
        context = ZSTD_createCCtx();
    packed_drop_zeros(&packed, bytes, size);
    for (int step = 0; step < 2; step++) {
        struct error error;
        REQUIRE(packed.data.size <= size);
        REQUIRE(unpacked_size(packed_field(&packed), packed.data) == size);
        memset(again, 0xAA, size);
        REQUIRE(!unpack(packed_field(&packed), packed.data, again, &error));
        REQUIRE(!memcmp(bytes, again, size));
        packed_compress(&packed, context, planes);
    }
    free(bytes);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    unpack_anything((struct bytes){bytes, size});
    pack_and_unpack((struct bytes){bytes, size});
    return 0;
}
