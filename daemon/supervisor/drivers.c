/* Finds the OpenCL drivers that are installed, as an ICD loader would. */
#include "paths.h"
#include "protocol/bounds.h"
#include "supervisor.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void add_library(struct devices *devices, const char *library, const char *origin) {
    /* A worker that loaded clserve's own ICD would be serving itself. */
    if (!*library || strstr(library, "libclserve") || devices->driver_count == MAX_DRIVERS)
        return;
    for (size_t i = 0; i < devices->driver_count; i++)
        if (!strcmp(devices->drivers[i].library, library))
            return;
    struct driver driver = {
        .library = strdup(library), .origin = strdup(origin), .index = devices->driver_count};
    if (driver.library && driver.origin) {
        devices->drivers[devices->driver_count++] = driver;
    } else {
        free(driver.library);
        free(driver.origin);
    }
}

static bool is_vendor_file(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && !strcmp(dot, ".icd");
}

static void add_vendor_file(struct devices *devices, const char *path) {
    struct buffer text = {0};
    int problem = buffer_read_file(&text, path, 64 * KIB);
    if (problem) {
        log_line(LEVEL_WARNING, "cannot read the vendor file %s: %s", path, strerror(problem));
    } else if (*buffer_text(&text)) {
        text.data[strcspn(text.data, "\r\n")] = '\0';
        add_library(devices, text.data, path);
    }
    buffer_release(&text);
}

static void add_any(struct devices *devices, const char *name, const char *origin) {
    struct dirent **entries = NULL;
    int count = scandir(name, &entries, NULL, alphasort);
    if (count < 0 && is_vendor_file(name))
        add_vendor_file(devices, name);
    else if (count < 0 && origin)
        add_library(devices, name, origin);
    for (int i = 0; i < count; i++) {
        if (is_vendor_file(entries[i]->d_name))
            add_vendor_file(devices, path_format("%s/%s", name, entries[i]->d_name).text);
        free(entries[i]);
    }
    free(entries);
}

void drivers_find(struct supervisor *supervisor) {
    struct devices *devices = &supervisor->devices;
    const option_list *configured = &supervisor->config.driver;
    for (size_t i = 0; i < configured->count; i++)
        add_any(devices, configured->items[i], "the option `driver`");
    if (configured->count)
        return;
    const char *names = getenv("OCL_ICD_FILENAMES"), *vendors = getenv("OCL_ICD_VENDORS");
    struct path copy = path_format("%s", names ? names : "");
    for (char *rest = copy.text; rest;)
        add_library(devices, strsep(&rest, ":"), "OCL_ICD_FILENAMES");
    if (vendors && *vendors)
        add_any(devices, vendors, "OCL_ICD_VENDORS");
    else
        add_any(devices, "/etc/OpenCL/vendors", NULL);
}
