/* Readiness and the watchdog. */
#include "service.h"

#include <stdbool.h>
#include <systemd/sd-daemon.h>

/* A private daemon never starts, and so leaves alone the service that it may be part of. */
static bool started;

void service_notify(const char *state) {
    if (started)
        sd_notify(0, state);
}

static void on_tick(uv_timer_t *timer) {
    service_notify("WATCHDOG=1");
}

void service_start(uv_loop_t *loop) {
    static uv_timer_t watchdog;
    uint64_t microseconds;
    started = true;
    service_notify("READY=1");
    if (sd_watchdog_enabled(0, &microseconds) > 0) {
        uv_timer_init(loop, &watchdog);
        uv_timer_start(&watchdog, on_tick, 0, microseconds / 1000 / 3 + 1);
    }
}
