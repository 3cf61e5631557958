/* What the two programs of work on many queues have in common.
 *
 *     PROGRAM chain|fan QUEUES
 *
 * Each queue gets one launch. In a chain it waits for the launch on the queue before. In a fan all
 * wait for the same event, and a marker waits for them all. A user event holds the work back until
 * all of it is queued. The program prints the seconds that this took, from making the queues to
 * releasing them, and checks the results. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FOLLOW_SOURCE                                                                              \
    "kernel void follow(global uint *a, uint to, uint from) { a[to] = a[from] + 1; }"

struct pattern {
    bool is_chain;
    uint32_t queues;
};

static struct pattern pattern_parse(int argc, char **argv) {
    if (argc != 3)
        exit(2);
    return (struct pattern){!strcmp(argv[1], "chain"), (uint32_t)strtoul(argv[2], NULL, 10)};
}

/* Launch i writes element i, and reads the one that this gives. Launch 0 is the user event. */
static uint32_t pattern_source(struct pattern pattern, uint32_t launch) {
    return pattern.is_chain ? launch - 1 : 0;
}

/* Returns the exit status, once the caller has looked at the processes and closed the input. */
static int pattern_report(struct pattern pattern, const uint32_t *values, uint64_t nanoseconds) {
    bool is_wrong = false;
    for (uint32_t i = 1; i <= pattern.queues; i++)
        is_wrong |= values[i] != pattern_source(pattern, i) + 1;
    printf("%f\n", (double)nanoseconds / 1e9);
    fflush(stdout);
    getchar();
    return is_wrong;
}
