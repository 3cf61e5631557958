/* The part of the library tests' support.h that is for Windows. */
#include "tests/system/library/support.h"

#include <windows.h>
#include <winternl.h>

#define MOST_HANDLES 256

/* Other libraries make a few locks for good, at their first use. clserve's have no handles. */
static bool is_lock(const wchar_t *type) {
    return !wcscmp(type, L"Semaphore") || !wcscmp(type, L"Mutant");
}

/* Wine's GetProcessHandleCount always gives 0. Handles are the multiples of 4. */
size_t count_descriptors(void) {
    size_t count = 0;
    for (long i = 1; i <= MOST_HANDLES; i++) {
        UNICODE_STRING type[64];
        count +=
            !NtQueryObject(LongToHandle(4 * i), ObjectTypeInformation, type, sizeof type, NULL) &&
            !is_lock(type->Buffer);
    }
    return count;
}
