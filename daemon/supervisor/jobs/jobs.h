/* Detached jobs, as the rest of the supervisor sees them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct peer;
struct supervisor;
struct user;

/* Takes up the spool's jobs, if there is a spool. Without this call, as in a private daemon, the
 * first job command does. */
void jobs_start(struct supervisor *supervisor);
/* Call after a reload. */
void jobs_configure(void);
/* Ends the helpers and frees everything. Call it while the loop can still run. */
void jobs_release(struct supervisor *supervisor);

/* Serves a peer whose hello has `job`. */
void jobs_record(struct peer *peer);
/* Any peer has gone or is being sent away. */
void jobs_lose_peer(struct peer *peer);

struct job_counts {
    size_t queued, running, ended;
    uint64_t bytes; /* of the spool */
};

/* One user's, or with NULL everyone's. */
struct job_counts jobs_count(const struct user *user);
