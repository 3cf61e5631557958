/* Who a peer is, and whether it may come in. */
#pragma once

#include "peer.h"

/* Sets peer->user from the socket's credentials or the greeting's token. */
cls_status access_identify(struct peer *peer, const struct msg_hello *hello, struct error *error);
/* Fails if a peer that was let in would now be refused. */
cls_status access_recheck(const struct peer *peer, struct error *error);
/* Logs what would keep out users whom the configuration means to let in. */
void access_warn(const struct config *config);
