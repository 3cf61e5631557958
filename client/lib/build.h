/* Sends a `program` request, and puts the compiler's log in the user's own terms. */
#pragma once

#include "handle.h"
#include "sources.h"

/* Completes the request with the handle's id and context, and with `sources` unless that is NULL.
 * `log` is filled after a failure too. The handle stays the caller's to destroy. */
cls_status build_send(struct handle *handle, struct msg_program request, struct sources *sources,
                      struct buffer *log, struct kept_message **built);
