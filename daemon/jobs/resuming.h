/* Lets a remote client resume a recording after a dropped link. */
#pragma once

#include "helper.h"

/* Sends a recording's welcome. From then on, a client that has asked for it can resume. */
cls_status client_welcome(struct helper *helper, struct msg_welcome welcome, struct error *error);
/* From here on, the end of the client's connection is final. */
void client_stop_resuming(struct helper *helper);
