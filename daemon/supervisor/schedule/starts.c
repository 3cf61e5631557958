/* The pace of workers' starts. */
#include "starts.h"

bool starts_allow_session(struct starts starts) {
    return starts.all < (starts.own ? starts.pace : 2 * starts.pace);
}

bool starts_allow_spare(struct starts starts) {
    return starts.all + 1 < starts.pace;
}
