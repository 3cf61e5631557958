/* Finds the prefix of the running code, on Linux. */
#include "installation.h"

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Python's extension lies deepest, in lib/python3.N/site-packages/clserve. */
#define MAX_DEPTH 4

/* The main program has no name here. */
static int name_if_own(struct dl_phdr_info *object, size_t size, void *name) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)name_if_own - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
            *(const char **)name = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
            return 1;
        }
    }
    return 0;
}

/* A folder above the prefix may be one that anybody can write to, such as /tmp. So each part of the
 * name must have the code's own owner. */
static bool belongs_to(char *path, size_t prefix_size, uid_t owner) {
    struct stat file;
    for (char *slash = path + prefix_size; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool is_own = !lstat(path, &file) && file.st_uid == owner;
        *slash = '/';
        if (!is_own)
            return false;
    }
    return !lstat(path, &file) && file.st_uid == owner;
}

char *installation_find(const char *name) {
    const char *own = "";
    char folder[PATH_MAX], path[2 * PATH_MAX];
    struct stat code;
    dl_iterate_phdr(name_if_own, &own);
    if (!realpath(own, folder) || stat(folder, &code))
        return NULL;
    *strrchr(folder, '/') = '\0';
    for (int depth = 1; depth <= MAX_DEPTH && *folder; depth++) {
        *strrchr(folder, '/') = '\0';
        snprintf(path, sizeof path, "%s/%s", folder, name);
        if (belongs_to(path, strlen(folder), code.st_uid))
            return strdup(path);
    }
    return NULL;
}
