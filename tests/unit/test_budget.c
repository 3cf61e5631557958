/* The plan for a device's memory. */
#include "daemon/supervisor/schedule/budget.h"
#include "unit.h"

#define SECONDS(count) ((uint64_t)((count)*1e9))
#define START SECONDS(100)

static struct budget budget;
static struct holding holdings[6];
static const char users[6];

/* Each session is its own user's, has a context of 10, and has been idle for 50 s. */
static void begin(size_t count) {
    budget = (struct budget){.memory = 1000, .reserve = 10, .per_user = 900, .yield = SECONDS(5)};
    memset(holdings, 0, sizeof holdings);
    for (size_t i = 0; i < count; i++)
        holdings[i] = (struct holding){.user = &users[i],
                                       .context = 10,
                                       .active_at = SECONDS(50),
                                       .can_shed = true,
                                       .can_sleep = true};
}

static void plan_at(uint64_t now) {
    struct list all = {0};
    for (size_t i = 0; i < COUNT_OF(holdings); i++)
        if (holdings[i].context || holdings[i].wanted)
            list_append(&all, &holdings[i].node);
    budget_plan(&budget, &all, now);
}

static void want(struct holding *holding, uint64_t more) {
    holding->allowed = holding->used;
    holding->wanted = holding->used + more;
    holding->least = more;
}

static void finish_shedding(struct holding *holding, uint64_t used) {
    holding->used = used;
    holding->is_shedding = false;
}

static void take_grant(struct holding *holding, uint64_t now) {
    assert_true(holding->allowed >= holding->wanted);
    holding->used = holding->wanted;
    holding->wanted = 0;
    holding->active_at = now;
}

static void a_user_who_is_alone_never_has_to_ask(void **state) {
    begin(1);
    plan_at(START);
    assert_int_equal(holdings[0].allowed, 900);
}

static void what_is_allowed_never_passes_the_device(void **state) {
    begin(4);
    holdings[1].used = 300;
    want(&holdings[2], 100);
    plan_at(START);
    uint64_t total = 0;
    for (size_t i = 0; i < 4; i++)
        total += holdings[i].allowed + holdings[i].context;
    assert_in_range(total, 900, 990);
    assert_true(holdings[2].allowed > holdings[0].allowed + 100);
}

static void spares_go_first_then_idle_arrays_and_only_as_much_as_is_missing(void **state) {
    begin(4);
    holdings[0].holder = HOLDER_SPARE;
    holdings[1].used = holdings[2].used = 400;
    holdings[2].active_at = SECONDS(40);
    want(&holdings[3], 300);
    plan_at(START);
    assert_true(holdings[0].must_leave);
    assert_false(holdings[1].must_shed);
    assert_true(holdings[2].must_shed && !holdings[2].must_leave);
    assert_int_equal(holdings[2].shed_to, 260);
    assert_int_equal(holdings[3].shortage, SHORTAGE_CLEARING);

    holdings[0].holder = HOLDER_LEAVING;
    plan_at(START + 1);
    assert_false(holdings[1].must_shed || holdings[2].must_shed);
}

static void idle_contexts_go_before_busy_arrays(void **state) {
    begin(3);
    holdings[1].used = 100;
    holdings[1].active_at = START;
    want(&holdings[2], 865);
    plan_at(START);
    assert_true(holdings[0].must_leave);
    assert_false(holdings[1].must_shed);
}

/* The first has the device, and the second has just been given it after half a second. */
static uint64_t hand_over(void) {
    begin(2);
    holdings[0].used = 600;
    holdings[0].active_at = START;
    want(&holdings[1], 600);
    plan_at(START);
    assert_true(holdings[0].must_shed);
    finish_shedding(&holdings[0], 0);
    want(&holdings[0], 600);
    plan_at(START + SECONDS(0.5));
    take_grant(&holdings[1], START + SECONDS(0.5));
    return START + SECONDS(0.5);
}

static void a_turn_is_four_times_as_long_as_its_swapping(void **state) {
    uint64_t now = hand_over();
    holdings[1].swap_time = SECONDS(0.5);
    holdings[1].active_at = now + SECONDS(4.4);
    plan_at(now + SECONDS(4.4));
    assert_int_equal(holdings[0].shortage, SHORTAGE_TURN);
    assert_false(holdings[1].must_shed);
    plan_at(now + SECONDS(4.6));
    assert_true(holdings[1].must_shed);
}

static void a_session_that_pauses_gives_up_its_turn(void **state) {
    plan_at(hand_over() + SECONDS(0.3));
    assert_true(holdings[1].must_shed);
}

static void two_that_each_need_the_others_half_do_not_trade_places(void **state) {
    begin(2);
    for (size_t i = 0; i < 2; i++) {
        holdings[i].used = 400;
        holdings[i].active_at = START;
        want(&holdings[i], 400);
    }
    plan_at(START);
    assert_true(holdings[1].must_shed && !holdings[0].must_shed);
    assert_int_equal(holdings[1].allowed, holdings[1].shed_to);
    plan_at(START + 1);
    assert_false(holdings[0].must_shed);
}

static void a_small_need_goes_ahead(void **state) {
    uint64_t now = hand_over();
    holdings[2] = (struct holding){.user = &users[2], .context = 10};
    want(&holdings[2], 5);
    plan_at(now + 1);
    assert_int_equal(holdings[0].shortage, SHORTAGE_TURN);
    take_grant(&holdings[2], now);
}

static void nobody_is_disturbed_in_vain(void **state) {
    begin(3);
    holdings[0].used = 600;
    holdings[0].can_shed = holdings[0].can_sleep = false;
    holdings[1].used = 100;
    want(&holdings[2], 600);
    plan_at(START);
    assert_int_equal(holdings[2].shortage, SHORTAGE_STUCK);
    assert_false(holdings[1].must_shed || holdings[1].must_leave);
}

static void a_users_limit_is_met_from_their_own_sessions(void **state) {
    begin(3);
    budget.per_user = 300;
    holdings[0].used = holdings[1].used = 200;
    holdings[2].user = holdings[1].user;
    want(&holdings[2], 200);
    plan_at(START);
    assert_false(holdings[0].must_shed);
    assert_int_equal(holdings[1].shed_to, 100);
}

static void a_refusal_counts_as_other_programs_until_it_is_tried_again(void **state) {
    begin(1);
    want(&holdings[0], 500);
    holdings[0].allowed = 900;
    holdings[0].was_refused = true;
    plan_at(START);
    assert_int_equal(holdings[0].shortage, SHORTAGE_FOREIGN);
    assert_true(budget.foreign > 480 && holdings[0].allowed < 500);
    plan_at(START + SECONDS(0.9));
    assert_true(holdings[0].allowed < 500);
    plan_at(START + SECONDS(1.1));
    take_grant(&holdings[0], START);
}

static void beside_other_programs_a_session_swaps_its_own_arrays(void **state) {
    begin(1);
    budget.measured_foreign = 500;
    holdings[0].used = 400;
    want(&holdings[0], 200);
    plan_at(START);
    assert_true(holdings[0].must_shed);
    assert_int_equal(holdings[0].shed_to, 280);
}

RUN_TESTS(TEST(a_user_who_is_alone_never_has_to_ask), TEST(what_is_allowed_never_passes_the_device),
          TEST(spares_go_first_then_idle_arrays_and_only_as_much_as_is_missing),
          TEST(idle_contexts_go_before_busy_arrays),
          TEST(a_turn_is_four_times_as_long_as_its_swapping),
          TEST(a_session_that_pauses_gives_up_its_turn),
          TEST(two_that_each_need_the_others_half_do_not_trade_places),
          TEST(a_small_need_goes_ahead), TEST(nobody_is_disturbed_in_vain),
          TEST(a_users_limit_is_met_from_their_own_sessions),
          TEST(a_refusal_counts_as_other_programs_until_it_is_tried_again),
          TEST(beside_other_programs_a_session_swaps_its_own_arrays))
