/* The files of remembered answers. */
#include "answer_cache.h"

#include "common/os/user_cache.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ANSWER_BYTES (4 * MIB)

/* Of each of the 16 folders, so that a new answer has few files to look through. */
static const struct user_cache_limits limits = {.files = 1024, .bytes = 8 * MIB};

/* The start of a file. A frame follows. */
struct header {
    struct digest checksum; /* of all that follows it */
    struct digest key;
};

void answer_cache_init(struct answer_cache *cache) {
    *cache = (struct answer_cache){.folder = user_cache_folder("answers")};
    pthread_mutex_init(&cache->lock, NULL);
}

void answer_cache_release(struct answer_cache *cache) {
    free(cache->folder);
}

/* False if there is no such path. Release it either way. */
static bool find_path(const struct answer_cache *cache, const struct digest *key,
                      struct buffer *path) {
    struct digest_text name = digest_text(key);
    if (cache->folder)
        buffer_printf(path, "%s/%c/%s", cache->folder, name.text[0], name.text);
    return *buffer_text(path);
}

static struct digest checksum_of(struct bytes file) {
    return digest_of((const char *)file.data + sizeof(struct digest),
                     file.size - sizeof(struct digest));
}

struct kept_message *answer_decode(struct bytes file, const struct digest *key, enum op op) {
    const size_t start = sizeof(struct header) + FRAME_HEADER_BYTES;
    if (file.size <= start)
        return NULL;
    struct header right = {checksum_of(file), *key};
    if (memcmp(file.data, &right, sizeof right) != 0)
        return NULL;
    struct kept_message *answer = message_keep(
        &(struct message){.frame = {(const char *)file.data + start, file.size - start}});
    if (answer && answer->message.op == op)
        return answer;
    message_destroy(answer);
    return NULL;
}

struct kept_message *answer_cache_get(struct answer_cache *cache, const struct digest *key,
                                      enum op op) {
    struct buffer path = {0}, file = {0};
    struct kept_message *answer = NULL;
    if (find_path(cache, key, &path) && user_cache_read(path.data, &file, MAX_ANSWER_BYTES))
        answer = answer_decode((struct bytes){file.data, file.size}, key, op);
    buffer_release(&file);
    buffer_release(&path);
    return answer;
}

/* Puts `value` in the key's place among the recent verdicts. */
static void set_verdict(struct answer_cache *cache, const struct digest *key, struct digest value) {
    pthread_mutex_lock(&cache->lock);
    cache->verdicts[key->bytes[1]] = value;
    pthread_mutex_unlock(&cache->lock);
}

bool answer_cache_has(struct answer_cache *cache, const struct digest *key) {
    pthread_mutex_lock(&cache->lock);
    bool is_recent = !memcmp(&cache->verdicts[key->bytes[1]], key, sizeof *key);
    pthread_mutex_unlock(&cache->lock);
    if (is_recent)
        return true;
    struct kept_message *answer = answer_cache_get(cache, key, OP_done);
    if (!answer)
        return false;
    message_destroy(answer);
    set_verdict(cache, key, *key);
    return true;
}

void answer_cache_put(struct answer_cache *cache, const struct digest *key, enum op op,
                      const void *body) {
    struct buffer path = {0}, file = {0};
    if (op == OP_done)
        set_verdict(cache, key, *key);
    buffer_append(&file, &(struct header){.key = *key}, sizeof(struct header));
    message_encode(&file, op, 0, body, false);
    if (!file.failed && file.size <= MAX_ANSWER_BYTES && find_path(cache, key, &path)) {
        struct digest checksum = checksum_of((struct bytes){file.data, file.size});
        memcpy(file.data, &checksum, sizeof checksum);
        user_cache_write(path.data, file.data, file.size, limits);
    }
    buffer_release(&file);
    buffer_release(&path);
}

void answer_cache_forget(struct answer_cache *cache, const struct digest *key) {
    struct buffer path = {0};
    set_verdict(cache, key, (struct digest){0});
    if (find_path(cache, key, &path))
        user_cache_remove(path.data);
    buffer_release(&path);
}
