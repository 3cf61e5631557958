/* Admission and the fair share, on a simulated device with a clock of its own. */
#include "daemon/supervisor/schedule/fair_share.h"
#include "daemon/supervisor/schedule/starts.h"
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

/* A driver that opens one context in each turn, for the worker that has waited longest. */
static struct {
    const struct ticket *starting[64];
    size_t count;
} driver;

static bool has_worker(const struct ticket *ticket) {
    struct starts starts = {.pace = GPU_STARTS, .all = driver.count};
    for (size_t i = 0; i < driver.count; i++)
        starts.own += driver.starting[i]->applicant == ticket->applicant;
    return starts_allow_session(starts);
}

static void start_what_may(struct admission *admission) {
    struct admission_limits limits = {64, 64, has_worker};
    for (struct ticket *next; (next = admission_take(admission, limits));) {
        next->applicant->sessions++;
        driver.starting[driver.count++] = next;
    }
}

static void finish_a_start(struct admission *admission) {
    memmove(driver.starting, driver.starting + 1, --driver.count * sizeof(void *));
    start_what_may(admission);
}

static void a_newcomer_starts_at_once_beside_a_crowd(void **unused) {
    struct admission admission = {0};
    struct applicant many = {0}, newcomer = {0};
    struct ticket crowd[30], late = {.applicant = &newcomer};
    for (size_t i = 0; i < COUNT_OF(crowd); i++) {
        crowd[i] = (struct ticket){.applicant = &many};
        list_append(&admission.tickets, &crowd[i].node);
    }
    start_what_may(&admission);
    assert_int_equal(driver.count, GPU_STARTS);
    list_append(&admission.tickets, &late.node);
    start_what_may(&admission);
    assert_ptr_equal(driver.starting[GPU_STARTS], &late);
    for (size_t left = COUNT_OF(crowd); driver.count; left--) {
        finish_a_start(&admission);
        assert_int_equal(driver.count, LESSER(left, GPU_STARTS));
    }
    assert_int_equal(many.sessions, COUNT_OF(crowd));
}

static void many_newcomers_start_a_few_at_a_time(void **unused) {
    struct admission admission = {0};
    struct applicant users[20] = {0};
    struct ticket tickets[COUNT_OF(users)];
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        tickets[i] = (struct ticket){.applicant = &users[i]};
        list_append(&admission.tickets, &tickets[i].node);
    }
    start_what_may(&admission);
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        assert_int_equal(driver.count, LESSER(COUNT_OF(users) - i, (size_t)2 * GPU_STARTS));
        assert_ptr_equal(driver.starting[0], &tickets[i]);
        finish_a_start(&admission);
    }
}

static void a_spare_waits_for_an_idle_driver(void **unused) {
    assert_true(starts_allow_spare((struct starts){.pace = GPU_STARTS}));
    assert_false(starts_allow_spare((struct starts){.pace = GPU_STARTS, .all = 1}));
}

RUN_TESTS(TEST(a_newcomer_starts_at_once_beside_a_crowd),
          TEST(many_newcomers_start_a_few_at_a_time), TEST(a_spare_waits_for_an_idle_driver),
          TEST(eight_sessions_get_one_share), TEST(weights_and_low_priority_divide_the_device),
          TEST(time_that_nobody_wanted_is_no_debt), TEST(devices_are_shared_apart),
          TEST(a_cpu_session_pays_for_what_it_got_or_left_idle),
          TEST(users_take_turns_in_the_order_that_they_are_told),
          TEST(each_limit_holds_only_those_whom_it_concerns))
