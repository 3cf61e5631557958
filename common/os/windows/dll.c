/* The entry point of each of clserve's DLLs. */
#include "win32.h"

#include <corecrt_startup.h>

BOOL WINAPI dll_enter(HINSTANCE library, DWORD reason, void *reserved);

/* From mingw-w64's start-up code. */
BOOL WINAPI DllMainCRTStartup(HINSTANCE library, DWORD reason, void *reserved);
void __do_global_dtors(void); /* NOLINT(bugprone-reserved-identifier) */

/* A DLL's destructors would run after the process's other threads have been killed, perhaps with
 * locks held. Ours need those threads, so they run from exit() or not at all. The DLL is never
 * unloaded before that, since an ssh login's thread outlives the sessions. */
BOOL WINAPI dll_enter(HINSTANCE library, DWORD reason, void *reserved) {
    if (reason == DLL_PROCESS_DETACH)
        return TRUE;
    BOOL is_good = DllMainCRTStartup(library, reason, reserved);
    if (is_good && reason == DLL_PROCESS_ATTACH && win32_own_module())
        _crt_atexit(__do_global_dtors);
    return is_good;
}
