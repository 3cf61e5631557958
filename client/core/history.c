/* What this client has sent to daemons' stores.
 *
 * The file is a hash table of fixed size. Each bucket has its newest entry first. */
#include "history.h"

#include "common/base/buffer.h"
#include "common/os/user_cache.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 32768
#define BUCKET_ENTRIES 8
#define RECENT_ENTRIES 4096

struct sending {
    uint64_t key, number;
};

struct bucket {
    uint64_t keys[BUCKET_ENTRIES];
};

static uint64_t key_of(const struct digest *digest) {
    uint64_t key;
    memcpy(&key, digest->bytes, sizeof key);
    return key;
}

static FILE *open_file(void) {
    char *folder = user_cache_folder("uploads");
    if (!folder)
        return NULL;
    struct buffer path = {0};
    buffer_printf(&path, "%s/sent", folder);
    FILE *file = fopen(buffer_text(&path), "r+be");
    if (!file)
        file = fopen(buffer_text(&path), "w+be");
    if (file)
        setvbuf(file, NULL, _IONBF, 0);
    buffer_release(&path);
    free(folder);
    return file;
}

void history_open(struct history *history) {
    if (history->is_open)
        return;
    history->is_open = true;
    history->recent = calloc(RECENT_ENTRIES, sizeof *history->recent);
    history->file = open_file();
    history->was_empty = !history->file || fgetc(history->file) == EOF;
}

static bool seek_bucket(struct history *history, uint64_t key) {
    return history->file &&
           !fseek(history->file, (long)(key % BUCKETS * sizeof(struct bucket)), SEEK_SET);
}

/* Returns whether the key is in it. */
static bool read_bucket(struct history *history, uint64_t key, struct bucket *bucket) {
    if (!seek_bucket(history, key) || !fread(bucket, sizeof *bucket, 1, history->file))
        *bucket = (struct bucket){0};
    for (size_t i = 0; i < BUCKET_ENTRIES; i++)
        if (bucket->keys[i] == key)
            return true;
    return false;
}

bool history_sent_since(const struct history *history, const struct digest *digest,
                        uint64_t sendings) {
    uint64_t key = key_of(digest);
    const struct sending *last = history->recent ? &history->recent[key % RECENT_ENTRIES] : NULL;
    return last && last->key == key && last->number > sendings;
}

bool history_has(struct history *history, const struct digest *digest) {
    struct bucket bucket;
    return history_sent_since(history, digest, 0) || read_bucket(history, key_of(digest), &bucket);
}

void history_add(struct history *history, const struct digest *digest, bool was_sent) {
    uint64_t key = key_of(digest);
    if (was_sent && history->recent)
        history->recent[key % RECENT_ENTRIES] = (struct sending){key, ++history->sendings};
    struct bucket bucket;
    if (read_bucket(history, key, &bucket) || !seek_bucket(history, key))
        return;
    memmove(bucket.keys + 1, bucket.keys, sizeof bucket - sizeof key);
    bucket.keys[0] = key;
    fwrite(&bucket, sizeof bucket, 1, history->file);
}

void history_release(struct history *history) {
    if (history->file)
        fclose(history->file);
    free(history->recent);
}
