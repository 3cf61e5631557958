/* What a kernel does that its signature does not tell, where a wrong guess would give a wrong
 * answer with no error. `program` is preprocessed, with every doubtful branch kept. */
#pragma once

#include <stdbool.h>

/* Whether the kernel may ask for an id in a dimension other than 0. */
bool usage_has_more_dimensions(const char *program, const char *kernel);

/* Whether the kernel's own body has `parameter[i]`, where i is just its global id. */
bool usage_is_indexed_by_id(const char *program, const char *kernel, const char *parameter);

enum { PIXELS_FLOAT = 1, PIXELS_INT = 2, PIXELS_UINT = 4 };

/* The kinds of pixel as which the kernel, or a function that it calls, uses this image. */
unsigned usage_of_image(const char *program, const char *kernel, const char *parameter);
