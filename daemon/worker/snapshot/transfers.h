/* Saves and restores how far a `read` or `write` has come. */
#pragma once

#include "daemon/worker/link/transfer.h"

/* Whether its next step needs a message from its client. */
bool transfer_awaits_client(const struct transfer *transfer);
/* Appends frames. No chunk of it is with the device. */
void transfer_save(const struct transfer *transfer, struct buffer *frames);
/* Takes one of those frames. False if it does not fit. */
bool transfer_restore(struct transfer *transfer, const struct message *frame);
