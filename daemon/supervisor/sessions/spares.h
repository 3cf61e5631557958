/* Spares: started workers that no session has yet. */
#pragma once

#include "sessions.h"

struct worker *spares_take(struct supervisor *supervisor, const struct user *user,
                           const struct device *device);
/* Tops up this user's spares on this device, after `delay_ms` at the latest. */
void spares_want(struct supervisor *supervisor, struct user *user, const struct device *device,
                 uint64_t delay_ms);
void spares_stop(struct supervisor *supervisor);
