/* A file of the client's remembered answers. After two bytes, the input is read as it is, and then
 * behind a right header. Those two bytes say where that is then cut, and how it is damaged. */
#include "client/link/answer_cache.h"
#include "fuzz.h"
#include "protocol/wire/signature.h"

static void use_signatures(const struct msg_built *built) {
    for (size_t i = 0; i < built->signatures.count; i++) {
        const struct msg_listed_signature *listed = &built->signatures.items[i];
        struct signature signature;
        struct error error;
        struct buffer text = {0};
        if (signature_init(&signature,
                           &(struct msg_signature){listed->name, listed->params, listed->limits},
                           &error))
            continue;
        signature_describe(&signature, &text);
        buffer_release(&text);
        signature_release(&signature);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const struct digest key = {{1}}, other_key = {{2}};
    struct bytes input = {bytes, size};
    uint8_t place = take_byte(&input), flip = take_byte(&input);
    message_destroy(answer_decode(input, &key, OP_built));

    struct buffer file = {0};
    buffer_append(&file, &key, sizeof key);
    buffer_append(&file, &key, sizeof key);
    buffer_append(&file, input.data, input.size);
    REQUIRE(!file.failed);
    struct digest checksum = digest_of(file.data + sizeof key, file.size - sizeof key);
    memcpy(file.data, &checksum, sizeof checksum);
    struct bytes whole = {file.data, file.size};
    struct kept_message *answer = answer_decode(whole, &key, OP_built);
    if (answer) {
        REQUIRE(answer->message.op == OP_built);
        use_signatures(&answer->message.as.built);
    }
    message_destroy(answer);

    REQUIRE(!answer_decode(whole, &other_key, OP_built));
    REQUIRE(!answer_decode((struct bytes){file.data, place * file.size / 256}, &key, OP_built));
    ((uint8_t *)file.data)[place * file.size / 256] ^= flip;
    REQUIRE(!flip || !answer_decode(whole, &key, OP_built));
    buffer_release(&file);
    return 0;
}
