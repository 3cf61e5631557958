/* Samples what sessions do on their devices, and applies the holds that the schedule decides. */
#pragma once

#include "supervisor.h"

/* Charges each admitted session for the `elapsed` time, and holds the users who are
 * ahead. */
void fairness_tick(struct supervisor *supervisor, uint64_t now, uint64_t elapsed);
double fairness_weight(const struct supervisor *supervisor, const struct user *user);
/* Checks the option `weight`. */
cls_status fairness_check(const struct config *config, struct error *error);
