/* The sockets that the daemon listens on. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* Listens on the sockets that systemd has passed and the configured URLs, or else the default one.
 */
cls_status listeners_open(struct supervisor *supervisor, struct error *error);
cls_status listener_open(struct supervisor *supervisor, const char *url, struct error *error);
/* The first listener's URL, with its real port. */
const char *listeners_first_url(const struct supervisor *supervisor);
bool listeners_use_tls(const struct supervisor *supervisor);
/* Unless it closes `all`, only systemd's, on which clients can wait for the next daemon. */
void listeners_close(struct supervisor *supervisor, bool all);
