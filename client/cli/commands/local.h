/* This machine's own drivers, which `local` adds to a list of daemons. */
#pragma once

#include "client/cli/support/cli.h"
#include "common/survey/survey.h"

/* Those that a loader would find outside `clserve exec`, each once. False on a system
 * where they cannot be listed. */
bool local_find_drivers(struct survey *survey);
/* Appends the path of a folder of vendor files, for those drivers and the ICD, in the user's cache.
 * Only Linux's loaders need one. */
cls_status local_write_vendors(const char *icd, struct buffer *folder);
