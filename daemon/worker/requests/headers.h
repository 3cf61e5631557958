/* Puts a program's headers where the compiler finds them. This blocks, and runs without the
 * session's lock, on the builder's queue. */
#pragma once

#include "program.h"

/* Writes the client's headers to a folder named for their contents, since NVIDIA's cache looks at
 * the options but not into included files. Appends the folder's -I to `options`. */
cls_status headers_write(field_list_header headers, struct buffer *options, struct error *error);
