/* Whether a kernel writes through a `const` pointer parameter, which C allows. */
#pragma once

#include <stdbool.h>

/* Follows the pointer through variables and calls, until it is cast or converted to one that is not
 * `const`, or returned. `program` is preprocessed, with every doubtful branch kept. */
bool constness_may_be_dropped(const char *program, const char *kernel, const char *parameter);
