/* The gateway process, as the supervisor sees it. It is started for the first tls:// connection. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* False while it is behind with the connections that it has been given. */
bool gateway_has_room(void);
/* Takes over a connection that speaks TLS. Its plain text becomes a peer that needs a token. */
void gateway_accept(struct supervisor *supervisor, int fd);
/* The running gateway keeps its connections, and a new one will read the certificate afresh. */
void gateway_retire(void);
/* For the daemon's exit. */
void gateways_close(void);
