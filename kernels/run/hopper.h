/* Hopper's own instructions under NVIDIA's OpenCL, whose compiler refuses them in source. */
#pragma once

#include "engine.h"

/* Compiles the text, whose binary is PTX. Then builds that for the target sm_90a, with the lines
 * that start with "//sm_90a " no longer comments. The program's one kernel gets few enough
 * registers for `resident` work-groups on a compute unit. NULL if the driver refuses any of that.
 */
cl_program hopper_build(const struct engine *engine, const char *text, unsigned resident);
