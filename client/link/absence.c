/* Paces the tries to reach a daemon again. */
#include "absence.h"

#include "common/os/clock.h"

#define MAX_ABSENCE_SECONDS 600
#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 2000

bool is_absence(cls_status status) {
    return status == CLS_E_DISCONNECTED || status == CLS_E_UNREACHABLE || status == CLS_E_ADDRESS;
}

bool absence_outwait(struct absence *absence, const struct settings *settings, uint64_t deadline) {
    uint64_t before = absence->pause_ms;
    if (!before)
        absence->give_up_at = clock_after(MAX_ABSENCE_SECONDS);
    if (clock_now() >= LESSER(absence->give_up_at, deadline))
        return false;
    absence->pause_ms = LESSER(GREATER(2 * before, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    if (absence->pause_ms == LONGEST_RETRY_MS && before < LONGEST_RETRY_MS)
        settings_notify(settings, "waiting for the daemon for up to %d minutes: %s",
                        MAX_ABSENCE_SECONDS / 60, thread_error()->text);
    clock_sleep_until(LESSER(deadline, clock_now() + absence->pause_ms * MILLISECOND));
    return true;
}
