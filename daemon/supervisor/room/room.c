/* The clock for all that makes room. */
#include "room.h"

#include "common/os/clock.h"
#include "foreign.h"
#include "holdings.h"
#include "host.h"
#include "idle.h"

#define URGENT_TICK_MS 5
#define TICK_MS 250

static struct {
    uv_timer_t timer;
    uint64_t ticked_at;
} room;

static void on_tick(uv_timer_t *timer);

static void tick_within(uint64_t delay_ms) {
    uv_handle_t *handle = (uv_handle_t *)&room.timer;
    if (!uv_is_closing(handle) &&
        (!uv_is_active(handle) || delay_ms < uv_timer_get_due_in(&room.timer)))
        uv_timer_start(&room.timer, on_tick, delay_ms, 0);
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    uint64_t now = clock_now(), elapsed = now - room.ticked_at;
    bool is_new_second = now / SECOND != room.ticked_at / SECOND;
    room.ticked_at = now;
    idle_sample(supervisor, now, LESSER(elapsed, SECOND));
    if (is_new_second) {
        host_check_files(supervisor);
        foreign_ask(supervisor, now);
    }
    if (!supervisor->devices.probing)
        idle_proceed(supervisor, now, is_new_second);
    bool has_waiters = holdings_have_waiters(supervisor) && holdings_plan(supervisor, now);
    uint64_t for_sleep = milliseconds(supervisor->config.sleep_seconds / 2);
    if (has_waiters)
        tick_within(URGENT_TICK_MS);
    else if (!list_empty(&supervisor->sessions.all) || holdings_have_waiters(supervisor))
        tick_within(for_sleep ? LESSER(for_sleep, TICK_MS) : TICK_MS);
}

void room_init(struct supervisor *supervisor) {
    uv_timer_init(supervisor->loop, &room.timer);
    room.timer.data = supervisor;
    room.ticked_at = clock_now();
}

void room_plan(struct supervisor *supervisor, bool at_once) {
    bool has_waiters = at_once && holdings_plan(supervisor, clock_now());
    tick_within(has_waiters || !at_once ? URGENT_TICK_MS : TICK_MS);
}
