/* .npy files. */
#include "client/cli/formats/npy.h"
#include "formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    check_format(npy_read, npy_write, (struct bytes){bytes, size}, "a.npy", 0);
    return 0;
}
