/* Takes the place of direct.c on a system that the daemon does not run on, and whose own drivers
 * therefore explain nothing. */
#include "direct.h"

int direct_main(void) {
    return EXIT_USAGE;
}

void direct_survey(struct direct *direct) {}

void direct_try_drivers(struct direct *direct) {}

void direct_judge(const struct direct *direct, struct verdicts *verdicts) {}

const char *direct_needed_variable(const char *library) {
    return NULL;
}

void direct_release(struct direct *direct) {}
