/* Asks a GPU's vendor how much of its memory is free, which OpenCL does not tell. */
#pragma once

#include "daemon/worker/core/platform.h"

/* False if that cannot be known. It blocks, and one thread at a time may call it. */
bool gauge_free_memory(const struct device *device, uint64_t *bytes);
