/* The caches: one folder for each user. What the compiler keeps there stays within cache_size, and
 * the store of uploaded bytes within store_size. */
#pragma once

#include "daemon/supervisor/config/paths.h"
#include "supervisor.h"

/* Makes the folder of `user`, or of the drivers' probes with NULL, for the account `owner`, and
 * watches the caches for as long as there are workers. */
cls_status cache_prepare(struct supervisor *supervisor, const struct user *user, uid_t owner,
                         struct path *folder, struct error *error);
/* For a process that serves `user`; NULL if it has no store. Valid until the next call. */
const struct msg_store_setup *cache_store_setup(const struct config *config,
                                                const struct user *user);
/* Measures the caches again, against a new cache_size. */
void cache_configure(void);
/* Whether their disk has too little room for a build. */
bool cache_disk_is_full(const struct config *config);
