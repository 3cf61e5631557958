/* The library's side of the checker. */
#pragma once

#include "session.h"

/* Call once the session is open. */
cls_status check_open(cls_session *session);
void check_release(cls_session *session);
