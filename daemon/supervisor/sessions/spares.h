/* Spares: workers with their device open and no session. One is new, or kept from its user's last
 * session. */
#pragma once

#include "sessions.h"

struct worker;

/* Whether it is one, or was until it was ended. */
bool spares_include(const struct worker *worker);
/* The one that this user's next session would get, which may still be starting, or NULL. */
struct worker *spares_find(struct supervisor *supervisor, const struct user *user,
                           const struct device *device);
bool spares_has_ready(struct supervisor *supervisor, const struct user *user,
                      const struct device *device);
/* spares_find, for a caller that then gives the worker its own events. */
struct worker *spares_take(struct supervisor *supervisor, const struct user *user,
                           const struct device *device);
/* Makes a spare of a worker that has been reset. False: it is still the caller's, to kill. */
bool spares_keep(struct worker *worker);
/* Tops up this user's spares on this device, after `delay_ms` and when the driver has time. */
void spares_want(struct supervisor *supervisor, struct user *user, const struct device *device,
                 uint64_t delay_ms);
/* Ends the spares. No worker that there is now will become one. */
void spares_stop(struct supervisor *supervisor);
