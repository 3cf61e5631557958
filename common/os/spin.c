/* Spins, and the signs of a crowded host. */
#include "spin.h"

#include "crowding.h"
#include "thread.h"

#define LOAD_INTERVAL (10 * MILLISECOND)
#define CONFIRMING_INTERVAL MILLISECOND

static struct crowding crowding;
static atomic_bool was_crowded;
static atomic_size_t host_cores; /* 0: the load is ignored */

void spin_heed_load(void) {
    host_cores = thread_host_cores();
}

/* The load shows a crowd whose threads wait for other cores than ours. A slow yield shows one on
 * the few cores that this process is confined to. */
bool spin_is_welcome(uint64_t now) {
    static _Atomic uint64_t next_look;
    if (host_cores && now >= next_look) {
        next_look = now + LOAD_INTERVAL;
        if (crowding_note_load(&crowding, now, thread_runnable_count(), host_cores) &&
            !crowding_holds(&crowding, now))
            next_look = now + CONFIRMING_INTERVAL;
    }
    bool is_crowded = crowding_holds(&crowding, now);
    if (is_crowded != was_crowded)
        was_crowded = is_crowded;
    return !is_crowded;
}

bool spin_was_unwelcome(void) {
    return was_crowded;
}

void spin_yield(void) {
    uint64_t before = clock_now();
    thread_yield();
    uint64_t after = clock_now();
    if (after - before >= LONG_YIELD)
        crowding_note_long_yield(&crowding, after, thread_runnable_count(), thread_cores());
}

void spin_relax(uint64_t spent, uint64_t budget) {
    if (spent > budget / 100)
        spin_yield();
    else
        spin_pause();
}
