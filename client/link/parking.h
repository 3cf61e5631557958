/* Keeps a connection on which the devices were listed, so that the session that follows needs no
 * handshakes of its own. */
#pragma once

#include "transport.h"

/* Takes over the transport. `owner` names it for parking_clear. */
void parking_put(struct transport *transport, const struct settings *settings, const void *owner);
/* False if no recent connection with these settings is here. */
bool parking_take(struct transport *transport, const struct settings *settings);
/* Closes the owner's connection, if it is still here. */
void parking_clear(const void *owner);
