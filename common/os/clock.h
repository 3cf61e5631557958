/* Monotonic time and deadlines. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

static inline uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* The time `seconds` from now; NEVER for a negative or enormous number. */
static inline uint64_t clock_after(double seconds) {
    return seconds >= 0 && seconds < 1e9 ? clock_now() + (uint64_t)(seconds * 1e9) : NEVER;
}

/* A deadline as poll(2) wants it. */
static inline int clock_poll_timeout(uint64_t deadline) {
    if (deadline == NEVER)
        return -1;
    uint64_t now = clock_now();
    uint64_t left = deadline > now ? (deadline - now + MILLISECOND - 1) / MILLISECOND : 0;
    return left > INT_MAX ? INT_MAX : (int)left;
}

static inline struct timespec clock_timespec(uint64_t time) {
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

/* A signal may end it sooner. */
static inline void clock_sleep_until(uint64_t deadline) {
    uint64_t now = clock_now();
    struct timespec left = clock_timespec(deadline - now);
    if (deadline > now)
        nanosleep(&left, NULL);
}
