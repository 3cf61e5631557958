/* Finds the OpenCL drivers that are installed, as an ICD loader would. */
#include "common/base/macros.h"
#include "survey.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NULL if it is left out. */
static struct surveyed_driver *add(struct survey *survey, const char *library, const char *origin) {
    /* clserve's own ICD leads back to the daemon. */
    if (strstr(library, "libclserve") || survey->count == MAX_DRIVERS)
        return NULL;
    for (size_t i = 0; i < survey->count && *library; i++)
        if (!strcmp(survey->drivers[i].library, library))
            return NULL;
    struct surveyed_driver *driver = &survey->drivers[survey->count];
    *driver = (struct surveyed_driver){.library = strdup(library), .origin = strdup(origin)};
    if (driver->library && driver->origin)
        return &survey->drivers[survey->count++];
    free(driver->library);
    free(driver->origin);
    return NULL;
}

static void add_unreadable(struct survey *survey, const char *path, const char *why) {
    struct surveyed_driver *driver = NULL;
    for (size_t i = 0; i < survey->count; i++)
        if (!*survey->drivers[i].library && !strcmp(survey->drivers[i].origin, path))
            driver = &survey->drivers[i];
    if (driver || (driver = add(survey, "", path)))
        error_format(&driver->fault, CLS_E_SYSTEM, 0, "%s", why);
}

static bool is_vendor_file(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && !strcmp(dot, ".icd");
}

static void add_vendor_file(struct survey *survey, const char *path) {
    struct buffer text = {0};
    int problem = buffer_read_file(&text, path, 64 * KIB);
    size_t size = strcspn(buffer_text(&text), "\r\n");
    if (problem || !size) {
        add_unreadable(survey, path, problem ? strerror(problem) : "it names no library");
    } else {
        text.data[size] = '\0';
        add(survey, text.data, path);
    }
    buffer_release(&text);
}

static void add_any(struct survey *survey, const char *name, const char *origin) {
    struct dirent **entries = NULL;
    int count = scandir(name, &entries, NULL, alphasort);
    if (count < 0 && errno == EACCES)
        add_unreadable(survey, name, strerror(errno));
    else if (count < 0 && is_vendor_file(name))
        add_vendor_file(survey, name);
    else if (count < 0 && origin)
        add(survey, name, origin);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", name, entries[i]->d_name);
        if (is_vendor_file(path))
            add_vendor_file(survey, path);
        free(entries[i]);
    }
    free(entries);
}

void survey_find_drivers(struct survey *survey, struct strs named) {
    for (size_t i = 0; i < survey->count; i++)
        if (!*survey->drivers[i].library)
            survey->drivers[i].fault.code = CLS_OK; /* unless it is still unreadable */
    for (size_t i = 0; i < named.count; i++)
        add_any(survey, named.items[i], "the option `driver`");
    if (named.count)
        return;
    const char *names = getenv("OCL_ICD_FILENAMES"), *vendors = getenv("OCL_ICD_VENDORS");
    char *copy = strdup(names ? names : ""), *rest = NULL;
    for (char *name = copy ? strtok_r(copy, ":", &rest) : NULL; name;
         name = strtok_r(NULL, ":", &rest))
        add(survey, name, "OCL_ICD_FILENAMES");
    free(copy);
    if (vendors && *vendors) {
        add_any(survey, vendors, "OCL_ICD_VENDORS");
        return;
    }
    add_any(survey, "/etc/OpenCL/vendors", NULL);
    /* conda's loader looks in its own environment. */
    const char *conda = getenv("CONDA_PREFIX");
    if (conda && *conda == '/') {
        char folder[PATH_MAX / 2];
        snprintf(folder, sizeof folder, "%s/etc/OpenCL/vendors", conda);
        add_any(survey, folder, NULL);
    }
}

void survey_release(struct survey *survey) {
    for (; survey->count; survey->count--) {
        free(survey->drivers[survey->count - 1].library);
        free(survey->drivers[survey->count - 1].origin);
    }
}
