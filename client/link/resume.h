/* A session's stream, which outlasts its connections. When the link drops, a thread of its own
 * connects again, whether or not the program is waiting, and the stream carries on at the same
 * byte. Meanwhile it has nothing to read, and takes a bounded amount of writing. */
#pragma once

#include "channel.h"

struct resume;

/* Takes over the transport of a channel whose welcome has an `attachment`. `name` may be NULL. */
cls_status resume_create(struct channel *first, const struct settings *settings, const char *name,
                         struct resume **resume);
/* Wait for it with resume_wait, since it has no descriptor. It ends only if it cannot be resumed.
 */
struct stream *resume_stream(struct resume *resume);
/* As socket_wait. `is_attended`: a thread of the program is held up, so ssh may ask its user. */
int resume_wait(struct resume *resume, unsigned events, uint64_t deadline, bool is_attended);
/* As socket_gather, if the link is distant. */
void resume_gather(struct resume *resume, bool on);
/* Gives what has been written a moment to leave a process that is about to exit. */
void resume_flush(struct resume *resume);
bool resume_is_down(struct resume *resume);
/* Whether it is down because the daemon has saved the session and stopped. */
bool resume_is_saved(struct resume *resume);
/* Why the stream has ended. */
void resume_explain(struct resume *resume, struct error *error);
/* Ends the stream. Safe from any thread. */
void resume_interrupt(struct resume *resume);
/* Accepts NULL. */
void resume_destroy(struct resume *resume);
/* In the child of a fork: closes its copy of the connection, and takes no lock. */
void resume_forget(struct resume *resume);
