/* Starts children that cannot outlive the supervisor. */
#pragma once

#include "common/base/error.h"

#include <uv.h>

/* uv_spawn into a process group of its own. The kernel kills the whole group when the child exits,
 * and when the supervisor does, even by SIGKILL. */
cls_status lifeline_spawn(uv_loop_t *loop, uv_process_t *process, uv_process_options_t options,
                          struct error *error);
