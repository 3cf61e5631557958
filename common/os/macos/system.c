/* What macOS does unlike Linux, in plain POSIX. */
#include "common/os/system.h"

#include "common/os/clock.h"
#include "common/os/path.h"
#include "common/os/thread.h"

#include <errno.h>
#include <strings.h>

/* macOS's OpenCL has no loader. */
const char *const system_icd_file = NULL;

char *system_find_icd(void) {
    return NULL;
}

bool system_direct_loader(const char *icd, const char *vendors) {
    errno = ENOTSUP;
    return false;
}

/* As on its default file system. */
bool path_names_match(const char *name, const char *other) {
    return !strcasecmp(name, other);
}

FILE *path_open_scratch(void) {
    return tmpfile();
}

bool path_of_scratch(FILE *file, char *path, size_t size) {
    errno = ENOTSUP;
    return false;
}

void condition_init(pthread_cond_t *condition) {
    pthread_cond_init(condition, NULL);
}

/* Its conditions know only the calendar. It turns that into a span at once, so setting the date
 * does not change a wait. */
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline) {
    if (deadline == NEVER) {
        pthread_cond_wait(condition, lock);
        return;
    }
    struct timespec date;
    uint64_t now = clock_now(), left = deadline > now ? deadline - now : 0;
    clock_gettime(CLOCK_REALTIME, &date);
    date = clock_timespec((uint64_t)date.tv_sec * SECOND + (uint64_t)date.tv_nsec + left);
    pthread_cond_timedwait(condition, lock, &date);
}
