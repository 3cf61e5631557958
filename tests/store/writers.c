/* Threads of one session make overlapping writes of known, new, repeated and zero pieces, and
 * compare their arrays with a model. MODEL_SEED and MODEL_ROUNDS give other or longer runs. */
#include "tests/system/library/support.h"

#include <pthread.h>
#include <stdio.h>

#define WRITERS 3
#define PIECE_WORDS (MIB / 4 / sizeof(uint32_t))
#define ARRAY_WORDS (80 * PIECE_WORDS)
#define WRITES_IN_A_ROUND 5

enum manner { BLOCKING, QUEUED, GATED };

struct writer {
    pthread_t thread;
    enum manner manner;
    uint64_t random;
    cls_array *array;
    cls_queue *queue;
    uint32_t *model;
    char failure[256];
};

static unsigned long setting(const char *name, unsigned long otherwise) {
    const char *given = getenv(name);
    return given ? strtoul(given, NULL, 10) : otherwise;
}

static void make_pieces(struct writer *writer, uint32_t *words, size_t count) {
    static const uint32_t masks[] = {0, 0x3FF, UINT32_MAX, UINT32_MAX};
    for (size_t start = 0; start < count; start += PIECE_WORDS) {
        uint32_t choice = next_random(&writer->random);
        uint64_t seed = choice % 5 ? 1 + choice / 5 % 8 : choice;
        uint32_t mask = masks[next_random(&writer->random) % LENGTH(masks)];
        for (size_t i = start; i < count && i < start + PIECE_WORDS; i++)
            words[i] = i % PIECE_WORDS / 3000 == 2 ? 0 : next_random(&seed) & mask;
    }
}

/* A gated write's memory is filled only after it has been enqueued. */
static cls_status write_once(struct writer *writer, uint32_t **memory, cls_event **event) {
    size_t most = next_random(&writer->random) % 4 ? ARRAY_WORDS / 16 : ARRAY_WORDS;
    size_t count = 1 + next_random(&writer->random) % most;
    size_t first = next_random(&writer->random) % (ARRAY_WORDS - count + 1);
    uint32_t *words = *memory = calloc(count, sizeof *words);
    cls_view view = words_view(words, count);
    cls_event *gate = NULL;
    cls_status status = CLS_OK;
    if (writer->manner == GATED && !(status = cls_event_create(session, &gate)))
        status = cls_enqueue_write(writer->array, first, &view, ORDER(writer->queue, gate), event);
    make_pieces(writer, words, count);
    memcpy(writer->model + first, words, count * sizeof *words);
    if (writer->manner == BLOCKING) {
        status = cls_array_write_at(writer->array, first, &view);
        memset(words, 0xEE, count * sizeof *words);
    } else if (writer->manner == QUEUED) {
        status = cls_enqueue_write(writer->array, first, &view, ON(writer->queue), event);
    } else if (!status) {
        status = cls_event_signal(gate, 0);
    }
    cls_event_destroy(gate);
    return status;
}

static bool play_round(struct writer *writer, uint32_t *found) {
    uint32_t *memories[WRITES_IN_A_ROUND] = {0};
    cls_event *events[WRITES_IN_A_ROUND] = {0};
    cls_status status = CLS_OK;
    for (size_t i = 0; i < WRITES_IN_A_ROUND && !status; i++)
        status = write_once(writer, &memories[i], &events[i]);
    for (size_t i = 0; i < WRITES_IN_A_ROUND; i++) {
        if (events[i] && !status)
            status = cls_event_wait(events[i], CLS_FOREVER);
        cls_event_destroy(events[i]);
        free(memories[i]);
    }
    cls_view view = words_view(found, ARRAY_WORDS);
    if (status || cls_array_read(writer->array, &view))
        snprintf(writer->failure, sizeof writer->failure, "%s", cls_error());
    else if (memcmp(found, writer->model, ARRAY_WORDS * sizeof *found) != 0)
        snprintf(writer->failure, sizeof writer->failure, "the array is not its model");
    return !*writer->failure;
}

static void *play(void *argument) {
    uint32_t *found = malloc(ARRAY_WORDS * sizeof *found);
    for (size_t left = setting("MODEL_ROUNDS", 3); left && play_round(argument, found); left--)
        continue;
    free(found);
    return NULL;
}

static void play_together(const enum manner manners[WRITERS]) {
    struct writer writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        writers[i] = (struct writer){.manner = manners[i],
                                     .random = setting("MODEL_SEED", 1) * 100 + manners[i] * 10 + i,
                                     .array = make_array(ARRAY_WORDS, 0),
                                     .queue = make_queue(0),
                                     .model = make_words(ARRAY_WORDS, 0)};
        OK(cls_finish(session, NULL));
    }
    for (size_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i].thread, NULL, play, &writers[i]), 0);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i].thread, NULL);
    for (size_t i = 0; i < WRITERS; i++) {
        assert_string_equal(writers[i].failure, "");
        cls_array_destroy(writers[i].array);
        cls_queue_destroy(writers[i].queue);
        free(writers[i].model);
    }
}

static void writes_that_start_at_once(void **state) {
    play_together((enum manner[]){BLOCKING, BLOCKING, QUEUED});
}

static void writes_beside_those_that_wait_for_events(void **state) {
    play_together((enum manner[]){BLOCKING, QUEUED, GATED});
}

RUN_TESTS(TEST(writes_that_start_at_once), TEST(writes_beside_those_that_wait_for_events))
