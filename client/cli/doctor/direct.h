/* Tries OpenCL without the daemon, as any other program of this user would. Each try is a process
 * of its own, since a driver may crash or hang. */
#pragma once

#include "client/cli/support/cli.h"
#include "common/survey/survey.h"

/* `clserve doctor` with this option is such a process. */
#define DIRECT_OPTION "try-driver"

/* Zeroed, it is empty. */
struct direct {
    struct survey survey;
    struct kept_message *answers[MAX_DRIVERS];
};

/* The process's main function. */
int direct_main(void);
/* Finds the drivers and tries them. */
void direct_survey(struct direct *direct);
/* Tries those that are in the survey already. */
void direct_try_drivers(struct direct *direct);
/* Adds nothing on a system whose drivers are not tried. */
void direct_judge(const struct direct *direct, struct verdicts *verdicts);
/* For a driver that works here: the NAME=VALUE of this environment that it needs, or NULL. */
const char *direct_needed_variable(const char *library);
void direct_release(struct direct *direct);
