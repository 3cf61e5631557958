/* Names, scratch files and the OpenCL loader, on Linux. */
#include "common/os/system.h"

#include "common/base/macros.h"
#include "common/os/files.h"
#include "common/os/path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *const system_icd_file = "libclserve-icd.so";

bool path_names_match(const char *name, const char *other) {
    return !strcmp(name, other);
}

FILE *path_open_scratch(void) {
    int fd = memfd_create("clserve-scratch", MFD_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

bool path_of_scratch(FILE *file, char *path, size_t size) {
    snprintf(path, size, "/proc/%d/fd/%d", (int)getpid(), fileno(file));
    return !access(path, W_OK);
}

/* The library's folder is `lib` in a build tree, and whatever was configured in an installed one.
 */
char *system_find_icd(void) {
    static const char *const folders[] = {CLSERVE_LIBDIR, "lib"};
    char own[PATH_MAX], path[2 * PATH_MAX], *found = NULL;
    if (!files_find_own_code(own))
        return NULL;
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(folders) && !found; i++) {
        if (path_is_absolute(folders[i]))
            snprintf(path, sizeof path, "%s/%s", folders[i], system_icd_file);
        else
            snprintf(path, sizeof path, "%s/../%s/%s", own, folders[i], system_icd_file);
        found = realpath(path, NULL);
    }
    return found;
}

/* ocl-icd follows the first variable and the Khronos loader the second. Together they also hide the
 * machine's own drivers. Every loader follows a folder. */
bool system_direct_loader(const char *icd, const char *vendors) {
    return !setenv("OCL_ICD_VENDORS", vendors ? vendors : icd, 1) &&
           !setenv("OCL_ICD_FILENAMES", icd, 1);
}
