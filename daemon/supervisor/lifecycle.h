/* The supervisor from start to exit. */
#pragma once

#include "daemon/supervisor/config/config.h"

/* Serves until stopped, or for as long as `command` runs if it is not NULL. Takes over `config`,
 * which came from `source`. Returns the exit status. */
int supervisor_run(struct config *config, const struct config_source *source, char **command);
