/* Host memory that a device reaches at the speed of its bus. */
#pragma once

#include "daemon/worker/core/context.h"

/* It is pinned until `buffer` is released. Blocks. */
cls_status pin_memory(const struct context *context, void *memory, size_t size, cl_mem *buffer,
                      struct error *error);
/* Finds out whether a CPU device `maps_in_place`. Call it before any kernel runs. */
bool pin_try_mapping(const struct context *context);
