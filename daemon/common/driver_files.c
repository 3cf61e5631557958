/* Finds the libraries and compiler data around a driver. Its prefix may be a home folder, or one
 * that others can write, so this gives single files of known kinds and never a folder. */
#include "driver_files.h"

#include "common/base/macros.h"
#include "common/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct kind {
    const char *folder; /* from the driver's own */
    const char *names[5];
} kinds[] = {
    /* Any driver's libraries, and the compiler's data of Intel's for CPUs. */
    {".", {"lib*.so", "lib*.so.[0-9]*", "cl.cfg", "cl*.rtl", "cllibrary*.o"}},
    /* PoCL. */
    {"pocl", {"libpocl-*.so"}},
    {"../share/pocl", {"kernel-*.bc"}},
    {"../share/pocl/include", {"*.h"}},
    {"../bin",
     {"llvm-spirv", "llvm-spirv-[0-9]*", "spirv-link", "*-conda-linux-gnu-ld",
      "*-conda-linux-gnu.cfg"}},
};

struct search {
    struct stat driver;
    bool (*visit)(int fd, void *data);
    void *data;
};

static bool is_of_kind(const struct kind *kind, const char *name) {
    for (size_t i = 0; i < COUNT_OF(kind->names) && kind->names[i]; i++)
        if (!fnmatch(kind->names[i], name, 0))
            return true;
    return false;
}

/* A symbolic link could lead anywhere. Those among libraries lead to a neighbour, which counts by
 * its own name. */
static bool belongs(int fd, const struct stat *driver) {
    struct stat file;
    if (fstat(fd, &file))
        return false;
    bool is_more_private = driver->st_mode & ~file.st_mode & (S_IRGRP | S_IROTH);
    return S_ISREG(file.st_mode) && file.st_uid == driver->st_uid && !is_more_private;
}

static bool search_folder(const struct search *search, const char *beside,
                          const struct kind *kind) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", beside, kind->folder);
    DIR *folder = opendir(path);
    bool going = true;
    for (const struct dirent *entry; going && folder && (entry = readdir(folder));) {
        if (!is_of_kind(kind, entry->d_name))
            continue;
        int fd = openat(dirfd(folder), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (belongs(fd, &search->driver))
            going = search->visit(fd, search->data);
        close(fd);
    }
    if (folder)
        closedir(folder);
    return going;
}

static bool search_beside(const struct search *search, const char *folder) {
    /* All of /usr may be read anyway, and it has thousands of libraries. */
    if (text_starts_with(folder, "/usr/"))
        return true;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!search_folder(search, folder, &kinds[i]))
            return false;
    return true;
}

bool driver_files_each(const char *library, bool (*visit)(int fd, void *data), void *data) {
    struct search search = {.visit = visit, .data = data};
    char given[PATH_MAX], given_folder[PATH_MAX], real[PATH_MAX];
    snprintf(given, sizeof given, "%s", library);
    if (stat(library, &search.driver) || !realpath(library, real) ||
        !realpath(dirname(given), given_folder))
        return true;
    /* If the driver's name is a link, $ORIGIN is the link's folder, but its data is by the file. */
    const char *real_folder = dirname(real);
    return search_beside(&search, real_folder) &&
           (!strcmp(given_folder, real_folder) || search_beside(&search, given_folder));
}
