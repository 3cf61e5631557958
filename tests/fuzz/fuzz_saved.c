/* The root of a saved session, which a worker writes and the supervisor reads: as it is, and as the
 * frames of two halves whose checksums are right. */
#include "daemon/swap/root.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

static int file;

static bool read_root(struct bytes contents, struct kept_message **root) {
    struct error error;
    REQUIRE(!ftruncate(file, 0) && pwrite(file, contents.data, contents.size, 0) >= 0);
    if (root_read(file, root, &error))
        return false;
    const struct msg_saved_root *saved = &(*root)->message.as.saved_root;
    REQUIRE(saved->about && saved->about->client && saved->about->device_name && saved->manifest);
    REQUIRE(saved->format <= SAVED_FORMAT && saved->marks.size <= MAX_KEPT);
    return true;
}

static void check(struct bytes contents) {
    struct kept_message *root = NULL, *again = NULL;
    struct error error;
    if (read_root(contents, &root) && root_write(file, &root->message.as.saved_root)) {
        REQUIRE(!root_read(file, &again, &error));
        REQUIRE(!memcmp(&again->message.as.saved_root.manifest->offset,
                        &root->message.as.saved_root.manifest->offset, sizeof(uint64_t)));
    }
    message_destroy(root);
    message_destroy(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct bytes input = {bytes, size};
    struct {
        uint32_t crc, length;
        char frame[ROOT_BYTES / 2 - 2 * sizeof(uint32_t)];
    } halves[2];
    file = memfd_create("saved", MFD_CLOEXEC);
    check(input);
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        struct bytes frame = take_until(&input, SEPARATOR);
        halves[i].length = (uint32_t)frame.size;
        take(&frame, halves[i].frame, sizeof halves[i].frame);
        halves[i].crc = (uint32_t)crc32_z(0, (unsigned char *)&halves[i].length,
                                          sizeof *halves - sizeof halves->crc);
    }
    check((struct bytes){halves, sizeof halves});
    close(file);
    return 0;
}
