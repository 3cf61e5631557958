/* Sends a `program` request, and translates its log. */
#pragma once

#include "client/source/sources.h"
#include "handle.h"

struct source_options build_source_options(const cls_build_options *options);
/* Fills in the request's source, options and headers. They point into `sources` and `headers`. */
cls_status build_describe(struct sources *sources, struct msg_program *request,
                          struct buffer *headers);
/* Completes the request with the handle's id and context, and waits. `log` gets the compiler's,
 * after a failure too, with the user's names for the files of `sources`, which may be NULL. The
 * handle stays the caller's to destroy. */
cls_status build_send(struct handle *handle, struct msg_program request,
                      const struct sources *sources, struct buffer *log,
                      struct kept_message **built);
