/* Whether the host is crowded. */
#include "crowding.h"

#include "common/base/macros.h"

static void note_sign(struct crowding *crowding, uint64_t now) {
    uint64_t previous = atomic_exchange(&crowding->last_sign, now);
    if (!crowding_holds(crowding, now)) {
        if (!previous || now > previous + CROWDING_WINDOW)
            return;
        bool had_not_left = now < crowding->until + CROWDING_SHORTEST;
        crowding->span =
            had_not_left ? LESSER(2 * crowding->span, CROWDING_LONGEST) : CROWDING_SHORTEST;
    }
    crowding->until = now + crowding->span;
}

bool crowding_note_load(struct crowding *crowding, uint64_t now, size_t runnable, size_t cores) {
    /* In a crowd the other end of the connection sleeps, and would need a core to spin on. */
    bool is_sign = runnable + crowding_holds(crowding, now) > cores;
    if (is_sign)
        note_sign(crowding, now);
    return is_sign;
}

/* Two threads can share a core while others are idle, until the system moves one. It does that only
 * if both stay awake. */
void crowding_note_long_yield(struct crowding *crowding, uint64_t now, size_t runnable,
                              size_t usable) {
    if (!runnable || runnable > usable)
        note_sign(crowding, now);
}
