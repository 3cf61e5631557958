/* Admission and the fair share, on a simulated device with a clock of its own. */
#include "daemon/supervisor/schedule/fair_share.h"
#include "unit.h"

#define TICK 5000000
#define TICKS 20000

struct simulation {
    struct fair_share state;
    struct claim claims[16];
    bool is_idle[16];
    uint64_t charged[16];
    size_t count;
};

static void join(struct simulation *simulation, struct account *account, double weight) {
    simulation->claims[simulation->count++] = (struct claim){.account = account, .weight = weight};
}

/* Each session that is not idle always has work, and is busy unless it is held. */
static void simulate(struct simulation *simulation, int ticks) {
    memset(simulation->charged, 0, sizeof simulation->charged);
    while (ticks--) {
        struct list claims = {0};
        for (size_t i = 0; i < simulation->count; i++) {
            struct claim *claim = &simulation->claims[i];
            claim->demands = !simulation->is_idle[i];
            claim->busy = claim->demands && !claim->must_hold ? TICK : 0;
            list_append(&claims, &claim->node);
        }
        fair_share_tick(&simulation->state, &claims, TICK, 1);
        for (size_t i = 0; i < simulation->count; i++) {
            list_remove(&simulation->claims[i].node);
            simulation->charged[i] += simulation->claims[i].charged;
        }
    }
}

static void expect_share(const struct simulation *simulation, size_t session, int ticks,
                         double share) {
    assert_float_equal((double)simulation->charged[session] / ticks / TICK, share, 0.02);
}

static void eight_sessions_get_one_share(void **unused) {
    struct simulation simulation = {0};
    struct account modest = {0}, greedy = {0};
    join(&simulation, &modest, 1);
    for (int i = 0; i < 8; i++)
        join(&simulation, &greedy, 1);
    simulate(&simulation, TICKS);
    expect_share(&simulation, 0, TICKS, 0.5);
    assert_float_equal((double)simulation.state.device_time[0] / TICKS / TICK, 1, 0.001);
}

static void weights_and_low_priority_divide_the_device(void **unused) {
    struct simulation simulation = {0};
    struct account heavy = {0}, light = {0}, low = {.low_priority = true};
    join(&simulation, &heavy, 3);
    join(&simulation, &light, 1);
    join(&simulation, &low, 16);
    simulate(&simulation, TICKS);
    expect_share(&simulation, 0, TICKS, 0.6);
    expect_share(&simulation, 2, TICKS, 0.2);
}

static void time_that_nobody_wanted_is_no_debt(void **unused) {
    struct simulation simulation = {.is_idle = {false, true}};
    struct account early = {0}, late = {0};
    join(&simulation, &early, 1);
    join(&simulation, &late, 1);
    simulate(&simulation, TICKS);
    expect_share(&simulation, 0, TICKS, 1);
    simulation.is_idle[1] = false;
    simulate(&simulation, 1000);
    expect_share(&simulation, 0, 1000, 0.5);
}

static void devices_are_shared_apart(void **unused) {
    struct simulation simulation = {0};
    struct account first = {.device = 0}, second = {.device = 1};
    join(&simulation, &first, 100);
    join(&simulation, &second, 1);
    simulate(&simulation, 100);
    expect_share(&simulation, 1, 100, 1);
    assert_false(simulation.state.contended);
}

static void a_cpu_session_pays_for_what_it_got_or_left_idle(void **unused) {
    struct fair_share state = {0};
    struct account account = {0};
    struct claim claim = {
        .account = &account, .weight = 1, .busy = 800, .is_on_cpu = true, .cpu = 200};
    struct list claims = {0};
    list_append(&claims, &claim.node);
    fair_share_tick(&state, &claims, 800, 0.5);
    assert_int_equal(claim.charged, 600);
    claim.cpu = 0;
    fair_share_tick(&state, &claims, 800, 0);
    assert_int_equal(claim.charged, 100);
}

static void users_take_turns_in_the_order_that_they_are_told(void **unused) {
    struct admission admission = {0};
    struct applicant first = {0}, second = {0};
    struct ticket tickets[] = {{.applicant = &first},
                               {.applicant = &first},
                               {.applicant = &first},
                               {.applicant = &second},
                               {.applicant = &second}};
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        list_append(&admission.tickets, &tickets[i].node);
    admission_number(&admission);
    assert_int_equal(tickets[3].position, 2);
    for (size_t position = 1; position <= COUNT_OF(tickets); position++) {
        struct ticket *next = admission_take(&admission, (struct admission_limits){9, 9});
        assert_int_equal(next->position, position);
        next->applicant->sessions++;
    }
    assert_null(admission_take(&admission, (struct admission_limits){9, 9}));
}

static void each_limit_holds_only_those_whom_it_concerns(void **unused) {
    struct admission admission = {.on_device = {2}};
    struct applicant full = {.sessions = 3}, freeing = {.freeing = 1}, other = {.sessions = 2};
    struct ticket tickets[] = {{.applicant = &full, .device = 1},
                               {.applicant = &freeing, .device = 1},
                               {.applicant = &other, .device = 0},
                               {.applicant = &other, .device = 1}};
    struct admission_limits limits = {.per_user = 3, .per_device = 2};
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        list_append(&admission.tickets, &tickets[i].node);
    assert_ptr_equal(admission_take(&admission, limits), &tickets[3]);
    assert_null(admission_take(&admission, limits));
    freeing.freeing = 0;
    assert_ptr_equal(admission_take(&admission, limits), &tickets[1]);
}

RUN_TESTS(TEST(eight_sessions_get_one_share), TEST(weights_and_low_priority_divide_the_device),
          TEST(time_that_nobody_wanted_is_no_debt), TEST(devices_are_shared_apart),
          TEST(a_cpu_session_pays_for_what_it_got_or_left_idle),
          TEST(users_take_turns_in_the_order_that_they_are_told),
          TEST(each_limit_holds_only_those_whom_it_concerns))
