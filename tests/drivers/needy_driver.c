/* PoCL, but only where it gets all that POCL_NEEDS lists, as words such as read:/a/path. Like a
 * real driver, it also tries what POCL_LIKES lists, and does not mind a refusal. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool opens(const char *path, int flags) {
    int fd = open(path, flags, 0600);
    return fd >= 0 && !close(fd);
}

static bool calls(const char *name) {
    if (!strcmp(name, "getsid"))
        return getsid(0) >= 0;
    if (!strcmp(name, "prctl"))
        return prctl(PR_GET_KEEPCAPS) >= 0;
    return syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, 1, 1) == 0;
}

static bool gets(const char *kind, const char *name) {
    if (!strcmp(kind, "read"))
        return opens(name, O_RDONLY);
    if (!strcmp(kind, "write"))
        return opens(name, O_RDWR);
    if (!strcmp(kind, "make"))
        return opens(name, O_WRONLY | O_CREAT | O_EXCL) && !unlink(name);
    if (!strcmp(kind, "refused"))
        return !access(name, R_OK) && !opens(name, O_RDONLY);
    if (!strcmp(kind, "second")) /* a device that comes first in PoCL's order */
        return opens(name, O_RDWR) && !setenv("POCL_DEVICES", "basic pthread", 1);
    if (!strcmp(kind, "variable"))
        return getenv(name);
    return calls(name);
}

static bool gets_all(const char *variable) {
    const char *given = getenv(variable);
    char *words = strdup(given ? given : ""), *rest = NULL;
    bool all = true;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        const char *kind = strsep(&word, ":");
        all &= gets(kind, word);
    }
    free(words);
    return all;
}

__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *name);

void *clGetExtensionFunctionAddress(const char *name) {
    gets_all("POCL_LIKES");
    void *driver = gets_all("POCL_NEEDS") ? dlopen("libpocl.so.2", RTLD_NOW) : NULL;
    void *(*lookup)(const char *) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
    return lookup ? lookup(name) : NULL;
}
