/* Waiting without sleeping. That saves a wake-up while a core is free. On a crowded host it takes
 * a core from a thread with work to do, and each yield can cost a whole time slice. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on the host's load counts as a sign of a crowd, and not only a slow yield. That is no
 * use beside a CPU device, whose every launch wakes a thread for each core. */
void spin_heed_load(void);
/* Whether to spin now. All threads of the process get the same answer. */
bool spin_is_welcome(uint64_t now);
/* The opposite of its latest answer, which costs nothing to ask for. */
bool spin_was_unwelcome(void);
/* One turn of a spin that has used `spent` of its `budget`. After the first hundredth it yields,
 * since the thread that it waits for may need this core. */
void spin_relax(uint64_t spent, uint64_t budget);
void spin_yield(void);

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}
