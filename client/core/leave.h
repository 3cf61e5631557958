/* Tells the daemon that an unnamed remote session will not be resumed, so that the end of its
 * connection frees the device at once. These do nothing for other sessions. */
#pragma once

#include "session.h"

/* Never waits. If the request cannot be sent now, the daemon frees the device a little later. */
void leave_for_good(cls_session *session);
/* Has that done when the process exits, since most OpenCL programs just do. */
void leave_at_exit(cls_session *session);
/* Does it now instead. Call this before the session is freed. */
void leave_now(cls_session *session);
