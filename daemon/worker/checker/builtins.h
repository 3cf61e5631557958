/* Stand-ins for the built-in functions that Oclgrind cannot follow. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Appends the build option that puts them ahead of every program. */
cls_status checker_builtins_offer(struct buffer *options, struct error *error);
