/* The files that belong to a driver outside the system's folders. */
#pragma once

#include <stdbool.h>

/* Calls `visit` with an O_PATH descriptor of each. Stops and returns false if that does. */
bool driver_files_each(const char *library, bool (*visit)(int fd, void *data), void *data);
