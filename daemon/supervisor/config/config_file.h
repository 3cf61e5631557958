/* The syntax of a configuration file: KEY = VALUE lines, with comments and quotes. */
#pragma once

#include "common/base/error.h"

#include <stdbool.h>

typedef cls_status config_setter(void *context, const char *key, const char *value,
                                 struct error *error);

/* Calls `set` for each setting, in order. A failure names the file and the line. */
cls_status config_file_read(const char *path, bool required, config_setter *set, void *context,
                            struct error *error);
