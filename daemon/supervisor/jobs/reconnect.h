/* A recording whose link has dropped: its helper is kept, and gets the client's next connection. */
#pragma once

#include "job.h"

/* Fills in what a helper needs to let its peer resume, if that asks for it. */
void reconnect_allow(struct job_helper *helper, struct msg_job_setup *setup);
/* The helper's peer has gone, or is being sent away. Ends the helper, at once or if no other comes.
 */
void reconnect_lose_peer(struct job_helper *helper);
/* Serves a peer whose greeting resumes a recording. */
void reconnect_request(struct peer *peer);
/* The helper has lost its connection, and asks for the next. */
void reconnect_await(struct job_helper *helper);
