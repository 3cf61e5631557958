/* Tells whether anything has changed that decides which GPUs OpenCL finds. */
#include "common/base/macros.h"
#include "survey.h"

#include <glob.h>
#include <sys/stat.h>

uint64_t survey_machine_state(void) {
    static const char *const patterns[] = {
        "/dev/nvidia*", "/dev/nvidia-caps/*",        "/dev/dri/renderD*", "/dev/kfd",
        "/dev/dxg",     "/etc/OpenCL/vendors/*.icd", "/etc/ld.so.cache"};
    uint64_t state = 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        glob_t found = {0};
        struct stat file;
        glob(patterns[i], GLOB_NOSORT, NULL, &found);
        /* The time of the last change also follows a node's mode, owner and ACL. */
        for (size_t j = 0; j < found.gl_pathc; j++)
            if (!stat(found.gl_pathv[j], &file))
                state += file.st_ino + file.st_mode + (uint64_t)file.st_ctim.tv_sec * 1000000000 +
                         (uint64_t)file.st_ctim.tv_nsec;
        globfree(&found);
    }
    return state;
}
