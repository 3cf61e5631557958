/* Admission and the fair share, on a simulated device with a clock of its own. */
#include "daemon/supervisor/schedule/fair_share.h"
#include "daemon/supervisor/schedule/starts.h"
#include "unit.h"

#define TICK 5000000
#define TICKS 20000
#define SECOND_TICKS 200

struct simulation {
    struct fair_share state;
    struct claim claims[16];
    bool is_idle[16];
    uint64_t pauses[16]; /* of each tick in which it runs, for work on the host */
    uint64_t charged[16];
    int runs[16];      /* the ticks in which it had work and was not held */
    int crowded_ticks; /* those in which several did */
    size_t count;
};

static void join(struct simulation *simulation, struct account *account, double weight) {
    simulation->claims[simulation->count++] =
        (struct claim){.account = account, .user = account, .weight = weight};
}

/* Each session that is not idle always has work, and is busy unless it is held. */
static void simulate(struct simulation *simulation, int ticks) {
    memset(simulation->charged, 0, sizeof simulation->charged);
    memset(simulation->runs, 0, sizeof simulation->runs);
    simulation->crowded_ticks = 0;
    while (ticks--) {
        struct list claims = {0};
        int running = 0;
        for (size_t i = 0; i < simulation->count; i++) {
            struct claim *claim = &simulation->claims[i];
            bool runs = !simulation->is_idle[i] && !claim->must_hold;
            claim->busy = runs ? TICK - simulation->pauses[i] : 0;
            claim->demands = runs ? 2 * claim->busy > TICK : !simulation->is_idle[i];
            simulation->runs[i] += runs;
            running += runs;
            list_append(&claims, &claim->node);
        }
        simulation->crowded_ticks += running > 1;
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

/* Session 0 is somebody's at a keyboard, and the next four are a busy user's. */
static void join_typist_and_crowd(struct simulation *simulation, struct account *typist,
                                  struct account *crowd) {
    join(simulation, typist, 1);
    simulation->is_idle[0] = true;
    simulation->pauses[0] = TICK - TICK / 100;
    for (int i = 0; i < 4; i++)
        join(simulation, crowd, 1);
    simulate(simulation, SECOND_TICKS);
}

static void launch_once(struct simulation *simulation, size_t session) {
    simulation->is_idle[session] = false;
    simulate(simulation, 1);
    assert_int_equal(simulation->runs[session], 1);
    simulation->is_idle[session] = true;
}

static void expect_no_holds(struct simulation *simulation) {
    simulate(simulation, SECOND_TICKS);
    for (size_t i = 1; i <= 4; i++)
        assert_int_equal(simulation->runs[i], SECOND_TICKS);
    assert_false(simulation->state.contended);
}

static void busy_sessions_take_turns_for_a_while_after_light_work(void **unused) {
    struct simulation simulation = {0};
    struct account typist = {0}, crowd = {0};
    join_typist_and_crowd(&simulation, &typist, &crowd);
    expect_no_holds(&simulation);
    launch_once(&simulation, 0);
    simulate(&simulation, 8 * SECOND_TICKS);
    assert_int_equal(simulation.crowded_ticks, 0);
    for (size_t i = 1; i <= 4; i++)
        expect_share(&simulation, i, 8 * SECOND_TICKS, 0.25);
    simulate(&simulation, SECOND_TICKS / 2);
    for (size_t i = 1; i <= 4; i++)
        assert_in_range(simulation.runs[i], SECOND_TICKS / 10, SECOND_TICKS / 5);
    simulate(&simulation, 2 * SECOND_TICKS);
    expect_no_holds(&simulation);
}

static void ones_own_light_work_holds_nothing_and_is_not_held(void **unused) {
    struct simulation simulation = {0};
    struct account own = {0}, other = {0};
    join_typist_and_crowd(&simulation, &own, &own);
    launch_once(&simulation, 0);
    expect_no_holds(&simulation);
    join(&simulation, &other, 1);
    simulation.pauses[5] = simulation.pauses[0];
    launch_once(&simulation, 5);
    for (int i = 0; i < 50; i++) {
        launch_once(&simulation, 0);
        simulate(&simulation, 3);
        assert_int_equal(simulation.crowded_ticks, 0);
    }
}

static void no_turns_for_low_priority_another_device_or_a_cpu(void **unused) {
    struct account typists[] = {{.low_priority = true}, {.device = 1}, {.device = 0}};
    for (size_t i = 0; i < COUNT_OF(typists); i++) {
        struct simulation simulation = {0};
        struct account crowd = {0};
        join_typist_and_crowd(&simulation, &typists[i], &crowd);
        for (size_t j = 0; j < simulation.count; j++)
            simulation.claims[j].is_on_cpu = i == 2;
        launch_once(&simulation, 0);
        expect_no_holds(&simulation);
    }
}

static void a_session_with_no_more_work_passes_its_turn_on(void **unused) {
    struct simulation simulation = {0};
    struct account typist = {0}, crowd = {0};
    join_typist_and_crowd(&simulation, &typist, &crowd);
    launch_once(&simulation, 0);
    assert_false(simulation.claims[1].must_hold);
    simulation.is_idle[1] = true;
    simulate(&simulation, 10);
    assert_int_equal(simulation.runs[2], 9);
}

static void sessions_that_pause_still_fill_the_device(void **unused) {
    struct simulation simulation = {0};
    struct account typist = {0}, crowd = {0};
    join_typist_and_crowd(&simulation, &typist, &crowd);
    for (size_t i = 1; i <= 4; i++)
        simulation.pauses[i] = TICK * 2 / 5;
    launch_once(&simulation, 0);
    uint64_t before = simulation.state.device_time[0];
    simulate(&simulation, 4 * SECOND_TICKS);
    assert_true(simulation.state.device_time[0] - before > 0.98 * 4 * SECOND_TICKS * TICK);
    memset(simulation.pauses, 0, sizeof simulation.pauses);
    simulate(&simulation, SECOND_TICKS);
    simulate(&simulation, SECOND_TICKS);
    assert_int_equal(simulation.crowded_ticks, 0);
}

static void turns_leave_the_shares_as_they_are(void **unused) {
    struct simulation simulation = {0};
    struct account typist = {0}, crowd = {0}, heavy = {0};
    join_typist_and_crowd(&simulation, &typist, &crowd);
    join(&simulation, &heavy, 3);
    simulate(&simulation, SECOND_TICKS);
    launch_once(&simulation, 0);
    simulate(&simulation, 9 * SECOND_TICKS);
    expect_share(&simulation, 5, 9 * SECOND_TICKS, 0.75);
    for (size_t i = 1; i <= 4; i++)
        expect_share(&simulation, i, 9 * SECOND_TICKS, 0.25 / 4);
    assert_int_equal(crowd.rotation.extra, 0);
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
          TEST(busy_sessions_take_turns_for_a_while_after_light_work),
          TEST(ones_own_light_work_holds_nothing_and_is_not_held),
          TEST(no_turns_for_low_priority_another_device_or_a_cpu),
          TEST(a_session_with_no_more_work_passes_its_turn_on),
          TEST(sessions_that_pause_still_fill_the_device), TEST(turns_leave_the_shares_as_they_are),
          TEST(a_cpu_session_pays_for_what_it_got_or_left_idle),
          TEST(users_take_turns_in_the_order_that_they_are_told),
          TEST(each_limit_holds_only_those_whom_it_concerns))
