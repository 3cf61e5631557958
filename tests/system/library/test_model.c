/* Seeded random requests over several queues, from one thread and from many, against a model on
 * the host. Each request waits only for the earlier ones that touch its arrays, so the daemon is
 * free to run the rest in any order. MODEL_SEED and MODEL_ROUNDS choose other sequences. */
#include "support.h"

#include <pthread.h>
#include <stdio.h>

enum { ARRAYS = 5, QUEUES = 4, STEPS = 150, THREADS = 6, LAUNCH_ITEMS = 500 };
static const size_t counts[ARRAYS] = {7, 3000, 20000, 150000, 700000};

struct modelled {
    cls_array *array;
    uint32_t *words;
    bool poisoned;
    cls_event *last; /* the latest request that touched it */
};

/* One request, and what must be true once it is done. */
struct step {
    cls_event *event, *gate, *failed, *marker;
    bool fails;
    uint32_t *host, *wanted;
    cls_shared *shared;
    size_t count;
};

struct model {
    uint64_t seed, random;
    cls_kernel *stir;
    struct modelled arrays[ARRAYS];
    cls_queue *queues[QUEUES];
    struct step steps[STEPS];
    size_t step, signalled;
};

/* cmocka's assertions work only on the main thread. */
static void require(const struct model *model, bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "seed %llu, step %zu: %s (%s)\n", (unsigned long long)model->seed, model->step,
            what, cls_error());
    abort();
}
#define MUST(call) require(model, !(call), #call)

static size_t pick(struct model *model, size_t limit) {
    return next_random(&model->random) % limit;
}

static void take_host_memory(struct model *model, struct step *step) {
    if (pick(model, 6)) {
        step->host = make_words(step->count, 0);
        return;
    }
    MUST(cls_shared_create(session, step->count * sizeof *step->host, &step->shared));
    step->host = cls_shared_data(step->shared);
}

struct request {
    struct step *step;
    struct modelled *target, *source;
    size_t first;
    const cls_order *order;
};

static void send_read(struct model *model, struct request *request) {
    struct step *step = request->step;
    take_host_memory(model, step);
    step->wanted = memcpy(make_words(step->count, 0), request->target->words + request->first,
                          step->count * sizeof *step->host);
    step->fails |= request->target->poisoned;
    cls_view view = words_view(step->host, step->count);
    MUST(cls_enqueue_read(request->target->array, request->first, &view, request->order,
                          &step->event));
}

static void send_write(struct model *model, struct request *request) {
    struct step *step = request->step;
    take_host_memory(model, step);
    for (size_t i = 0; i < step->count; i++)
        request->target->words[request->first + i] = step->host[i] = next_random(&model->random);
    cls_view view = words_view(step->host, step->count);
    MUST(cls_enqueue_write(request->target->array, request->first, &view, request->order,
                           &step->event));
}

static void send_fill(struct model *model, struct request *request) {
    uint32_t value = next_random(&model->random);
    for (size_t i = 0; i < request->step->count; i++)
        request->target->words[request->first + i] = value;
    cls_view view = words_view(&value, 1);
    MUST(cls_enqueue_fill(request->target->array, request->first, request->step->count, &view,
                          request->order, &request->step->event));
}

static void limit_count(struct step *step, size_t limit) {
    step->count = step->count < limit ? step->count : limit;
}

static void send_copy(struct model *model, struct request *request) {
    struct step *step = request->step;
    limit_count(step, cls_array_count(request->source->array));
    step->fails |= request->source->poisoned;
    memcpy(request->target->words + request->first, request->source->words,
           step->count * sizeof *step->host);
    MUST(cls_enqueue_copy(request->target->array, request->first, request->source->array, 0,
                          step->count, request->order, &step->event));
}

static void send_launch(struct model *model, struct request *request) {
    struct step *step = request->step;
    uint32_t k = next_random(&model->random), *to = request->target->words;
    limit_count(step, cls_array_count(request->source->array));
    limit_count(step, LAUNCH_ITEMS);
    step->fails |= request->source->poisoned || request->target->poisoned;
    for (size_t i = 0; i < step->count; i++)
        to[i] = to[i] * 3 + request->source->words[i] + k;
    MUST(cls_enqueue_kernel(model->stir, singly(step->count),
                            CLS_ARGS(cls_arg_array(request->target->array),
                                     cls_arg_array(request->source->array), cls_arg_uint(k)),
                            request->order, &step->event));
}

static void open_gates(struct model *model, size_t end) {
    for (; model->signalled < end; model->signalled++)
        if (model->steps[model->signalled].gate)
            MUST(cls_event_signal(model->steps[model->signalled].gate, 0));
}

static void take_step(struct model *model) {
    static void (*const senders[])(struct model *, struct request *) = {
        send_read, send_write, send_fill, send_copy, send_launch};
    struct step *step = &model->steps[model->step];
    size_t target = pick(model, ARRAYS), kind = pick(model, LENGTH(senders));
    bool whole = !pick(model, 3), has_source = kind >= 3;
    cls_queue *queue = model->queues[pick(model, QUEUES)];
    struct request request = {.step = step,
                              .target = &model->arrays[target],
                              .source = &model->arrays[(target + 1 + pick(model, 4)) % ARRAYS],
                              .first = whole ? 0 : pick(model, counts[target])};
    step->count = whole ? counts[target] : 1 + pick(model, counts[target] - request.first);

    cls_event *after[4];
    size_t count = 0;
    if (request.target->last)
        after[count++] = request.target->last;
    if (has_source && request.source->last)
        after[count++] = request.source->last;
    if (!pick(model, 10)) {
        MUST(cls_event_create(session, &step->gate));
        after[count++] = step->gate;
    }
    if ((step->fails = !pick(model, 40))) {
        MUST(cls_event_create(session, &step->failed) || cls_event_signal(step->failed, -1));
        after[count++] = step->failed;
    }
    request.order = CLS_OPTIONS(cls_order, .queue = queue, .after = after, .after_count = count);
    senders[kind](model, &request);

    bool overwrites = senders[kind] != send_launch && step->count == counts[target];
    if (senders[kind] != send_read && (step->fails || overwrites))
        request.target->poisoned = step->fails;
    /* Waiting for a failed event would fail too, but a marker behind it only keeps the order. */
    if (step->fails)
        MUST(cls_enqueue_marker(session, ON(queue), &step->marker));
    request.target->last = step->fails ? step->marker : step->event;
    if (has_source)
        request.source->last = request.target->last;
    if (!pick(model, 12))
        open_gates(model, model->step + 1);
}

static void check_step(struct model *model, struct step *step) {
    cls_status status = cls_event_wait(step->event, CLS_FOREVER);
    require(model, status == (step->fails ? CLS_E_POISONED : CLS_OK), "the status is wrong");
    if (step->wanted && !status)
        require(model, !memcmp(step->host, step->wanted, step->count * sizeof *step->host),
                "the bytes that were read are wrong");
    if (step->marker)
        MUST(cls_event_wait(step->marker, CLS_FOREVER));
    cls_event *events[] = {step->event, step->gate, step->failed, step->marker};
    for (size_t i = 0; i < LENGTH(events); i++)
        cls_event_destroy(events[i]);
    if (!step->shared)
        free(step->host);
    cls_shared_destroy(step->shared);
    free(step->wanted);
}

static void check_array(struct model *model, struct modelled *modelled, cls_queue *queue) {
    struct step step = {.count = cls_array_count(modelled->array)};
    send_read(model, &(struct request){.step = &step, .target = modelled, .order = ON(queue)});
    check_step(model, &step);
    cls_array_destroy(modelled->array);
    free(modelled->words);
}

static void *run_model(void *argument) {
    struct model *model = argument;
    model->random = model->seed;
    for (size_t i = 0; i < QUEUES; i++)
        MUST(cls_queue_create(session, CLS_OPTIONS(cls_queue_options, .flags = i),
                              &model->queues[i]));
    for (size_t i = 0; i < ARRAYS; i++) {
        model->arrays[i].words = make_words(counts[i], 0);
        MUST(cls_array_create(session, CLS_UINT32, 1, &counts[i],
                              CLS_OPTIONS(cls_array_options, .flags = i % 2),
                              &model->arrays[i].array));
    }
    for (model->step = 0; model->step < STEPS; model->step++)
        take_step(model);
    open_gates(model, STEPS);
    for (model->step = 0; model->step < STEPS; model->step++)
        check_step(model, &model->steps[model->step]);
    for (size_t i = 0; i < ARRAYS; i++)
        check_array(model, &model->arrays[i], model->queues[0]);
    for (size_t i = 0; i < QUEUES; i++)
        cls_queue_destroy(model->queues[i]);
    return NULL;
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void run_rounds(size_t thread_count) {
    static struct model models[THREADS];
    pthread_t threads[THREADS];
    uint64_t seed = setting("MODEL_SEED", 1000 * thread_count);
    cls_kernel *stir = kernel_named(program, "stir");
    for (uint64_t left = setting("MODEL_ROUNDS", 2) * THREADS; left; left -= thread_count) {
        for (size_t i = 0; i < thread_count; i++) {
            models[i] = (struct model){.seed = seed++, .stir = stir};
            assert_int_equal(pthread_create(&threads[i], NULL, run_model, &models[i]), 0);
        }
        for (size_t i = 0; i < thread_count; i++)
            pthread_join(threads[i], NULL);
    }
}

static void one_thread_agrees_with_the_model(void **state) {
    run_rounds(1);
}

static void many_threads_in_one_session_agree_with_the_model(void **state) {
    run_rounds(THREADS);
}

RUN_TESTS(TEST(one_thread_agrees_with_the_model),
          TEST(many_threads_in_one_session_agree_with_the_model))
