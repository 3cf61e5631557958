/* Keeps a loop of operations from getting more than about half a second ahead of the device.
 *
 * Work is counted in elements, and a marker follows each slice of it. With MARKERS_AHEAD of them
 * unfinished, the loop waits for the oldest. How long that one took then corrects the slice. */
#include "native.h"

#include <time.h>

/* A slice starts as a few hundredths of a second of simple work. */
#define GPU_SLICE 5e9
#define CPU_SLICE 2.5e7
/* However small they are. */
#define OPERATIONS_IN_SLICE 2048
#define MOST_GROWTH 1024
#define MOST_SHRINKING 64
#define TOO_SHORT_SECONDS 0.1
#define TOO_LONG_SECONDS 0.5

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void pacing_init(struct pacing *pacing, const cls_device *device) {
    pacing->first_slice = pacing->slice = strcmp(device->type, "gpu") == 0 ? GPU_SLICE : CPU_SLICE;
}

static bool await_marker(struct session *session, struct marker marker) {
    struct pacing *pacing = &session->pacing;
    bool was_done = cls_event_is_done(marker.event);
    bool waited = was_done || event_wait(session, marker.event, CLS_FOREVER, true);
    double taken = seconds_now() - marker.sent;
    if (!was_done && taken < TOO_SHORT_SECONDS && pacing->slice < MOST_GROWTH * pacing->first_slice)
        pacing->slice *= 2;
    if (!was_done && taken > TOO_LONG_SECONDS &&
        pacing->slice > pacing->first_slice / MOST_SHRINKING)
        pacing->slice /= 2;
    cls_event_destroy(marker.event);
    return waited;
}

bool pacing_count(struct session *session, size_t elements, cls_queue *queue) {
    struct pacing *pacing = &session->pacing;
    pacing->counted += (double)elements + pacing->first_slice / OPERATIONS_IN_SLICE;
    if (!pacing->slice || pacing->counted < pacing->slice)
        return true;
    pacing->counted = 0;
    if (!session_hold(session))
        return false;
    struct marker marker = {.sent = seconds_now()};
    bool is_good =
        CALL(session, cls_enqueue_marker(session->pointer, CLS_OPTIONS(cls_order, .queue = queue),
                                         &marker.event));
    if (is_good) {
        struct marker *slot = &pacing->markers[pacing->marker_count++ % MARKERS_AHEAD],
                      oldest = *slot;
        *slot = marker;
        is_good = !oldest.event || await_marker(session, oldest);
    }
    session_drop(session);
    return is_good;
}
