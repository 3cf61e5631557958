/* When and why each user's named sessions ended, for whoever asks for one later. A daemon that is
 * not private keeps this in state_dir/endings, which is safe to delete. */
#pragma once

#include "daemon/supervisor/access/user.h"
#include "protocol/wire/message.h"

struct supervisor;

/* Reads the file, and keeps it up to date from here on. */
void endings_load(struct supervisor *supervisor);
/* Notes what to say if the daemon dies while this session is open. An empty name is ignored. */
void endings_open(const struct user *user, const char *name);
/* `cause` may be NULL. `lost`: the owner did not ask for it. */
void endings_close(const struct user *user, const char *name, const struct error *cause, bool lost);
/* NULL if none is known. Valid until the next change. */
const struct msg_ending *endings_find(const struct user *user, const char *name);
/* Call when the loop has ended. */
void endings_release(void);
