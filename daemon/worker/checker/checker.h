/* The checker: a worker whose driver is the Oclgrind simulator. */
#pragma once

#include "daemon/worker/core/backend.h"
#include "protocol/wire/message.h"

extern const struct backend checker_backend;

/* Call before the driver starts. */
cls_status checker_init(struct error *error);
