/* What each device's budget needs of the machine: samples of the workers, and ways to order them.
 */
#pragma once

#include "daemon/supervisor/schedule/budget.h"
#include "daemon/supervisor/sessions/supervisor.h"

/* Plans each device that has a worker. Returns whether anyone still waits for memory. */
bool holdings_plan(struct supervisor *supervisor, uint64_t now);
/* Whether a plan could change anything. */
bool holdings_have_waiters(struct supervisor *supervisor);
bool holdings_have_room_for_context(struct supervisor *supervisor, const struct device *device);
/* For a device whose driver had no room for a worker's context. */
void holdings_note_full(struct supervisor *supervisor, const struct device *device);

struct device_totals {
    uint64_t arrays, contexts, foreign;
    size_t spares;
};
struct device_totals holdings_total(struct supervisor *supervisor, const struct device *device);
/* Why the session's work waits for memory, or NULL. */
const char *holdings_explain_wait(const struct session *session);
/* Why its arrays have stayed on the device though they were to leave, or NULL. */
const char *holdings_explain_stay(const struct session *session, uint64_t now);
