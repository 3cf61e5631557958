/* For the doctor: has a worker find out whether the sandbox is why a driver fails. */
#pragma once

#include "devices.h"

/* The result for a driver that has no device (`device` is NULL), or for one device's kernels. It
 * stays valid until the loop's next turn. NULL: there is none yet, so call again later. */
const struct msg_trial_result *trials_ask(struct supervisor *supervisor,
                                          const struct driver *driver, const struct device *device);
