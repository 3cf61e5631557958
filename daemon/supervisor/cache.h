/* The compiler caches: one folder for each user, kept within cache_size. */
#pragma once

#include "paths.h"
#include "supervisor.h"

/* Makes the folder of `user`, or of the drivers' probes with NULL, for the account `owner`, and
 * watches the caches for as long as there are workers. */
cls_status cache_prepare(struct supervisor *supervisor, const struct user *user, uid_t owner,
                         struct path *folder, struct error *error);
