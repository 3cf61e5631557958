/* Waiting for a daemon that was there a moment ago, where no session has to be resumed. */
#pragma once

#include "settings.h"

/* Start it zeroed. */
struct absence {
    uint64_t give_up_at, pause_ms;
};

/* Whether a failure says only that the daemon could not be reached. */
bool is_absence(cls_status status);
/* After such a failure: whether to try again, which this first waits for, at most until `deadline`.
 * It gives up after ten minutes. */
bool absence_outwait(struct absence *absence, const struct settings *settings, uint64_t deadline);
