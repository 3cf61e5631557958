/* Works out the value of an #if. */
#pragma once

#include "macros.h"

/* Sets `*doubtful` if the answer depends on what the compiler may define, or cannot be had. */
bool condition_holds(const struct macros *macros, const char *text, bool *doubtful);
/* The same for #ifdef. */
bool condition_is_defined(const struct macros *macros, struct token name, bool *doubtful);
