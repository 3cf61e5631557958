/* Looks into a kernel's source for what a finding points at. */
#pragma once

#include "log.h"

#include <CL/cl.h>

/* The site's line as the user wrote it, or "". The caller frees it. */
char *checker_source_line(cl_kernel kernel, const struct site *site);
/* Whether a read and a swap below it seem to be one loop: a `while` or `for (;;)` is around them,
 * or a macro hides the swap. */
bool checker_source_retries(cl_kernel kernel, const struct site *load, const struct site *swap);
/* The array or pointer that is accessed at this column, or "". The caller frees it. */
char *checker_source_name(const char *line, size_t column);
