/* Finds out whether a program has variables at its own scope, whose values no call can read. */
#pragma once

#include "program.h"

/* The versions of OpenCL C that a program may be written in, as bits. */
enum language { LANGUAGE_1 = 1, LANGUAGE_2 = 2, LANGUAGE_OTHER = 4 };

/* For a program that is not linked from others. */
enum language language_of(const struct msg_program *request);
/* For NVIDIA's binaries. It overwrites the text. */
bool ptx_has_variables(char *ptx);
/* `reported` is the driver's count of their bytes. In doubt, it has. This calls the driver, so
 * leave the loop first. */
bool program_has_variables(const struct program *program, uint64_t reported);
