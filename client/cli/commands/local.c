/* Finds this machine's own drivers, and shows them to a loader beside the ICD. */
#include "local.h"

#include "client/cli/formats/files.h"
#include "common/os/system.h"
#include "common/os/user_cache.h"

#include <dlfcn.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES 12 /* of the hash that names a folder */

/* OCL_ICD_FILENAMES and a vendor file often name one driver by its soname and by its path. Only the
 * dynamic linker can tell. */
static bool repeats_earlier(const struct surveyed_driver *driver) {
    if (dlopen(driver->library, RTLD_LAZY | RTLD_NOLOAD))
        return true;
    if (!strcmp(driver->origin, "OCL_ICD_FILENAMES"))
        dlopen(driver->library, RTLD_LAZY);
    return false;
}

bool local_find_drivers(struct survey *survey) {
    /* An outer `clserve exec` has hidden the registered drivers. */
    const char *vendors = getenv("OCL_ICD_VENDORS");
    if (vendors && strstr(vendors, system_icd_file))
        unsetenv("OCL_ICD_VENDORS");
    survey_find_drivers(survey, (struct strs){0});
    size_t kept = 0;
    for (size_t i = 0; i < survey->count; i++) {
        struct surveyed_driver *driver = &survey->drivers[i];
        if (*driver->library && !repeats_earlier(driver)) {
            survey->drivers[kept++] = *driver;
            continue;
        }
        if (!*driver->library)
            cli_note("leaving out %s: %s", driver->origin, driver->fault.text);
        free(driver->library);
        free(driver->origin);
    }
    survey->count = kept;
    return true;
}

/* A folder is named by what it holds, so that programs with other drivers, or on other machines
 * with the same home, never change it under a running one. */
static cls_status make_folder(const char *const *libraries, size_t count, struct buffer *folder) {
    struct buffer contents = {0}, name = {0};
    unsigned char hash[SHA256_DIGEST_LENGTH];
    for (size_t i = 0; i < count; i++)
        buffer_printf(&contents, "%s\n", libraries[i]);
    SHA256((const unsigned char *)contents.data, contents.size, hash);
    buffer_printf(&name, "vendors/");
    for (size_t i = 0; i < NAME_BYTES; i++)
        buffer_printf(&name, "%02x", hash[i]);
    char *path = contents.failed || name.failed ? NULL : user_cache_folder(buffer_text(&name));
    buffer_release(&contents);
    buffer_release(&name);
    if (!path)
        return fail(CLS_E_SYSTEM, "`local` needs a folder of your own for the list of drivers, and "
                                  "none can be made in your cache; set CLSERVE_CACHE_DIR");
    buffer_printf(folder, "%s/", path); /* older Khronos loaders add no slash */
    free(path);
    return *buffer_text(folder) ? CLS_OK : fail_no_memory();
}

static cls_status write_line(FILE *out, const char *path, const void *library) {
    fprintf(out, "%s\n", (const char *)library);
    return CLS_OK;
}

static cls_status write_vendor(const char *folder, size_t number, const char *library) {
    struct buffer path = {0}, old = {0};
    buffer_printf(&path, "%s%02zu.icd", folder, number);
    bool is_there = !buffer_read_file(&old, buffer_text(&path), 64 * KIB) &&
                    old.size == strlen(library) + 1 && !memcmp(old.data, library, old.size - 1);
    cls_status status = is_there ? CLS_OK : file_replace(buffer_text(&path), write_line, library);
    buffer_release(&path);
    buffer_release(&old);
    return status;
}

cls_status local_write_vendors(const char *icd, struct buffer *folder) {
    static struct survey survey;
    const char *libraries[1 + MAX_DRIVERS] = {icd};
    local_find_drivers(&survey);
    for (size_t i = 0; i < survey.count; i++)
        libraries[1 + i] = survey.drivers[i].library;
    size_t count = 1 + survey.count;
    cls_status status = make_folder(libraries, count, folder);
    for (size_t i = 0; !status && i < count; i++)
        status = write_vendor(folder->data, i, libraries[i]);
    survey_release(&survey);
    return status;
}
