/* The library's side of the checker. */
#pragma once

#include "session.h"

/* Applies CLSERVE_CHECK, and makes a request for the checker a request for its device. */
void check_settle(cls_connect_options *options);
/* Call once the session is open. */
cls_status check_open(cls_session *session);
void check_release(cls_session *session);
