/* .npz archives. */
#include "client/cli/formats/npz.h"
#include "formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const paths[] = {"a.npz", "a.npz:a"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct data data;
        if (!read_bytes(npz_read, (struct bytes){bytes, size}, paths[i], 0, &data))
            REQUIRE(data.bytes || !data.type.bytes);
        data_release(&data);
    }
    return 0;
}
