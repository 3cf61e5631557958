/* The part of support.h that is for Linux. */
#include "support.h"

#include <dirent.h>
#include <sched.h>

/* The library starts copying threads only where it sees cores for them. This stands in for libc's
 * function, so that both of its paths run on every machine. */
__attribute__((visibility("default"))) int sched_getaffinity(pid_t pid, size_t size,
                                                             cpu_set_t *cpus) {
    CPU_ZERO_S(size, cpus);
    for (int cpu = 0; cpu < (getenv("PRETEND_ONE_CORE") ? 1 : 6); cpu++)
        CPU_SET_S(cpu, size, cpus);
    return 0;
}

size_t count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        abort();
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
