/* What daemons have answered, in files of the user's cache that are named by keys. Any of them may
 * vanish or be damaged at any time, and is then simply not found. docs/internals/formats.md gives
 * the format and the limits. These calls are safe from any thread. */
#pragma once

#include "protocol/wire/digest.h"
#include "protocol/wire/message.h"

#include <pthread.h>

#define RECENT_VERDICTS 256

struct answer_cache {
    char *folder; /* NULL if the user has none */
    /* The keys of recent answers that were only `done`, which are asked for often. */
    pthread_mutex_t lock;
    struct digest verdicts[RECENT_VERDICTS];
};

void answer_cache_init(struct answer_cache *cache);
void answer_cache_release(struct answer_cache *cache);

/* NULL unless it has an answer of this kind under the key. */
struct kept_message *answer_cache_get(struct answer_cache *cache, const struct digest *key,
                                      enum op op);
/* Whether it has `done` under the key. */
bool answer_cache_has(struct answer_cache *cache, const struct digest *key);
void answer_cache_put(struct answer_cache *cache, const struct digest *key, enum op op,
                      const void *body);
void answer_cache_forget(struct answer_cache *cache, const struct digest *key);

/* The message in a file's bytes, or NULL. */
struct kept_message *answer_decode(struct bytes file, const struct digest *key, enum op op);
