/* The daemon that a relay starts for its own account. */
#pragma once

#include "client/cli/support/cli.h"

#include <limits.h>

/* A daemon, or under a prefix the keeper that leads to one. */
struct on_demand {
    const char *prefix; /* with percent escapes; NULL for none */
    char name[96];      /* the host's, and a digest of the prefix */
    char folder[48];    /* this account's alone, and on this host */
    char socket[160];
    char url[168];
    char clserve[PATH_MAX], clserved[PATH_MAX];
};

cls_status on_demand_init(struct on_demand *daemon, const char *prefix);
bool on_demand_is_running(const struct on_demand *daemon);
/* Connects, after starting it if need be. -1 sets the thread's error. */
int on_demand_connect(const struct on_demand *daemon, bool *was_started);
/* Takes the lock under which callers connect, and under which a daemon or keeper leaves. Closing
 * the descriptor releases it. -1 sets the thread's error. */
int on_demand_lock(const struct on_demand *daemon);
/* Opens its log, empty. */
int on_demand_open_log(const struct on_demand *daemon);
/* Gives the end of its log, if it has one. */
void on_demand_read_log(const struct on_demand *daemon, struct buffer *log);
/* Says on stderr that the daemon at this address has been started, and with which device. */
void on_demand_announce(const char *url);
