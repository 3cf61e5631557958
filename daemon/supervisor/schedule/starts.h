/* Decides whether another worker may start on a driver. It has no clock and does no input or
 * output.
 *
 * NVIDIA's driver opens contexts in turn, a little of each at a time, so workers that start
 * together are all ready at the end, and no sooner than if they had started one after another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many workers a GPU's driver is given at once. The second fills the gaps of the first. */
#define GPU_STARTS 2

struct starts {
    size_t pace; /* how many the driver can take at once */
    size_t all;  /* workers that are starting on it */
    size_t own;  /* those among them that are the asking user's */
};

/* One user can fill the pace. As many places again are kept for users with no start under way. */
bool starts_allow_session(struct starts starts);
/* Nobody waits for a spare, so it leaves a place for somebody who does. */
bool starts_allow_spare(struct starts starts);
