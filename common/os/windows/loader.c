/* Shows the ICD to OpenCL programs, on Windows. */
#include "common/os/files.h"
#include "common/os/installation.h"
#include "common/os/path.h"
#include "common/os/system.h"
#include "win32.h"

#include <olectl.h>

#define VENDORS_KEY L"SOFTWARE\\Khronos\\OpenCL\\Vendors"

const char *const system_icd_file = "clserve-icd.dll";

char *system_find_icd(void) {
    char real[PATH_MAX], *found = installation_find("lib/clserve/clserve-icd.dll");
    bool is_found = found && realpath(found, real);
    free(found);
    return is_found ? strdup(real) : NULL;
}

static bool put_first_in_search(const char *folder) {
    wchar_t *wide = win32_widen(folder);
    bool is_set = wide && win32_check(SetDllDirectoryW(wide));
    free(wide);
    return is_set;
}

static bool add_to_path(const char *folder) {
    const char *before = getenv("PATH");
    struct buffer path = {0};
    buffer_printf(&path, "%s;%s", folder, before ? before : "");
    bool is_set = *buffer_text(&path) && !setenv("PATH", path.data, 1);
    buffer_release(&path);
    return is_set;
}

/* Windows's loader cannot be told to hide a driver, an elevated one ignores the variable, and a
 * machine may have none. So a copy of the ICD beside it is named OpenCL.dll. A child looks in this
 * process's DLL folder before the system's, and on PATH after. */
bool system_direct_loader(const char *icd, const char *vendors) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(path_name(icd) - icd - 1), icd);
    return !setenv("OCL_ICD_FILENAMES", icd, 1) && add_to_path(folder) &&
           (vendors || put_first_in_search(folder));
}

/* regsvr32 calls these two in the ICD. The value's name is the library, and 0 turns it on. */
HRESULT WINAPI DllRegisterServer(void) {
    wchar_t own[PATH_MAX];
    DWORD is_off = 0;
    GetModuleFileNameW(win32_own_module(), own, PATH_MAX);
    LSTATUS status =
        RegSetKeyValueW(HKEY_LOCAL_MACHINE, VENDORS_KEY, own, REG_DWORD, &is_off, sizeof is_off);
    return HRESULT_FROM_WIN32(status);
}

HRESULT WINAPI DllUnregisterServer(void) {
    wchar_t own[PATH_MAX];
    GetModuleFileNameW(win32_own_module(), own, PATH_MAX);
    LSTATUS status = RegDeleteKeyValueW(HKEY_LOCAL_MACHINE, VENDORS_KEY, own);
    return status == ERROR_FILE_NOT_FOUND ? S_OK : HRESULT_FROM_WIN32(status);
}
