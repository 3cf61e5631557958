/* Spins, and the signs of a crowded host, on Linux. */
#include "spin.h"

#include "crowding.h"
#include "thread.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOAD_INTERVAL (10 * MILLISECOND)
#define CONFIRMING_INTERVAL MILLISECOND

static struct crowding crowding;
static atomic_bool was_crowded;
static atomic_size_t host_cores; /* 0: the load is ignored */

/* The number before the slash in "0.20 0.18 0.12 1/80 11206", or 0. */
static size_t runnable_threads(void) {
    char text[128] = "";
    int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char *slash = read(fd, text, sizeof text - 1) > 0 ? strchr(text, '/') : NULL;
    close(fd);
    const char *blank = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return blank ? strtoul(blank, NULL, 10) : 0;
}

void spin_heed_load(void) {
    host_cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

/* The load shows a crowd whose threads wait for other cores than ours. A slow yield shows one on
 * the few cores that this process is confined to. */
bool spin_is_welcome(uint64_t now) {
    static _Atomic uint64_t next_look;
    if (host_cores && now >= next_look) {
        next_look = now + LOAD_INTERVAL;
        if (crowding_note_load(&crowding, now, runnable_threads(), host_cores) &&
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
    sched_yield();
    uint64_t after = clock_now();
    if (after - before >= LONG_YIELD)
        crowding_note_long_yield(&crowding, after, runnable_threads(), thread_cores());
}

void spin_relax(uint64_t spent, uint64_t budget) {
    if (spent > budget / 100)
        spin_yield();
    else
        spin_pause();
}
