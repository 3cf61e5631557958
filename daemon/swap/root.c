/* Reads and writes the root of a saved session. */
#include "root.h"

#include "daemon/spool/files.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define HALF_BYTES (ROOT_BYTES / 2)

/* A frame, and before it the CRC-32 of all the rest. */
struct half {
    uint32_t crc, length;
    char frame[HALF_BYTES - 2 * sizeof(uint32_t)];
};

static uint32_t crc_of(const struct half *half) {
    return spool_crc(0, (const char *)half + sizeof half->crc, sizeof *half - sizeof half->crc);
}

static struct kept_message *parse(const struct half *half) {
    if (half->crc != crc_of(half) || half->length > sizeof half->frame)
        return NULL;
    struct kept_message *root =
        message_keep(&(struct message){.frame = {half->frame, half->length}});
    if (root && root->message.op == OP_saved_root)
        return root;
    message_destroy(root);
    return NULL;
}

static uint64_t generation_of(const struct kept_message *root) {
    return root ? root->message.as.saved_root.generation : 0;
}

static cls_status check(const struct msg_saved_root *root, struct error *error) {
    if (root->format > SAVED_FORMAT)
        return error_set(error, CLS_E_UNSUPPORTED,
                         "it has format %" PRIu64 ", from a later release of clserve",
                         root->format);
    if (!root->about || !root->manifest || root->marks.size > MAX_KEPT)
        return error_set(error, CLS_E_SYSTEM, "its first block is incomplete");
    return CLS_OK;
}

cls_status root_read(int fd, struct kept_message **root, struct error *error) {
    static const struct half blank;
    struct half halves[2] = {0};
    if (pread(fd, halves, sizeof halves, 0) < 0)
        return error_set(error, CLS_E_SYSTEM, "it cannot be read: %s", strerror(errno));
    struct kept_message *first = parse(&halves[0]), *second = parse(&halves[1]);
    bool is_second_newer = generation_of(second) > generation_of(first);
    message_destroy(is_second_newer ? first : second);
    *root = is_second_newer ? second : first;
    if (!*root && !memcmp(&halves[1], &blank, sizeof blank))
        return error_set(error, CLS_E_NOT_FOUND, "nothing of it was saved");
    if (!*root)
        return error_set(error, CLS_E_SYSTEM, "its first block is damaged");
    if (!check(&(*root)->message.as.saved_root, error))
        return CLS_OK;
    message_destroy(*root);
    *root = NULL;
    return error->code;
}

bool root_write(int fd, const struct msg_saved_root *root) {
    struct half half = {0};
    struct buffer frame = {0};
    message_encode(&frame, OP_saved_root, 0, root, false);
    bool fits = !frame.failed && frame.size <= sizeof half - sizeof half.crc;
    if (fits)
        memcpy((char *)&half + sizeof half.crc, frame.data, frame.size);
    buffer_release(&frame);
    half.crc = crc_of(&half);
    errno = ENOMEM;
    return fits && spool_write_at(fd, &half, sizeof half, 0) && !fdatasync(fd) &&
           spool_write_at(fd, &half, sizeof half, HALF_BYTES) && !fdatasync(fd);
}
