/* When a host counts as crowded, on a clock of the test's own. */
#include "common/os/crowding.h"
#include "unit.h"

#define CORES 16
#define START (100 * SECOND)

/* Returns the time of the verdict. */
static uint64_t overload(struct crowding *crowding, uint64_t now) {
    assert_true(crowding_note_load(crowding, now, CORES + 1, CORES));
    assert_true(crowding_note_load(crowding, now + MILLISECOND, CORES + 1, CORES));
    return now + MILLISECOND;
}

static void a_core_for_every_thread_is_no_crowd(void **unused) {
    struct crowding crowding = {0};
    for (uint64_t now = START; now < START + SECOND; now += MILLISECOND) {
        assert_false(crowding_note_load(&crowding, now, CORES, CORES));
        assert_false(crowding_holds(&crowding, now));
    }
}

static void passing_tasks_are_no_crowd(void **unused) {
    struct crowding crowding = {0};
    for (uint64_t now = START; now < START + SECOND; now += 2 * CROWDING_WINDOW) {
        crowding_note_load(&crowding, now, CORES + 9, CORES);
        assert_false(crowding_holds(&crowding, now));
    }
}

static void a_crowd_lasts_until_a_core_is_free(void **unused) {
    struct crowding crowding = {0};
    uint64_t now = overload(&crowding, START);
    for (; now < START + SECOND; now += 10 * MILLISECOND) {
        assert_true(crowding_holds(&crowding, now));
        crowding_note_load(&crowding, now, CORES, CORES);
    }
    for (uint64_t end = now + CROWDING_SHORTEST; now < end; now += 10 * MILLISECOND)
        crowding_note_load(&crowding, now, CORES - 1, CORES);
    assert_false(crowding_holds(&crowding, now));
}

static void long_yields_count_only_where_no_usable_core_is_idle(void **unused) {
    const struct {
        size_t runnable, usable;
        bool is_crowd;
    } cases[] = {{3, 2, true}, {2, 2, false}, {3, CORES, false}, {0, CORES, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct crowding crowding = {0};
        uint64_t now = START + 3 * MILLISECOND;
        crowding_note_long_yield(&crowding, START, cases[i].runnable, cases[i].usable);
        crowding_note_long_yield(&crowding, now, cases[i].runnable, cases[i].usable);
        assert_int_equal(crowding_holds(&crowding, now), cases[i].is_crowd);
    }
}

static void a_crowd_that_stays_is_tried_less_and_less_often(void **unused) {
    struct crowding crowding = {0};
    uint64_t now = START, span = CROWDING_SHORTEST;
    for (int i = 0; i < 8; i++, span = LESSER(2 * span, CROWDING_LONGEST)) {
        now = overload(&crowding, now) + span;
        assert_true(crowding_holds(&crowding, now - 1));
        assert_false(crowding_holds(&crowding, now));
    }
    now = overload(&crowding, now + SECOND);
    assert_false(crowding_holds(&crowding, now + CROWDING_SHORTEST));
}

RUN_TESTS(TEST(a_core_for_every_thread_is_no_crowd), TEST(passing_tasks_are_no_crowd),
          TEST(a_crowd_lasts_until_a_core_is_free),
          TEST(long_yields_count_only_where_no_usable_core_is_idle),
          TEST(a_crowd_that_stays_is_tried_less_and_less_often))
