/* Preloaded, this makes the process's FAIL_AT-th allocation fail, and says so on stderr. With
 * FAIL_SERVING set, the count starts at its first accepted connection. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static atomic_long left, later;

__attribute__((constructor)) static void start(void) {
    const char *at = getenv("FAIL_AT");
    *(getenv("FAIL_SERVING") ? &later : &left) = at ? strtol(at, NULL, 10) : 0;
    unsetenv("LD_PRELOAD");
}

static bool fails(void) {
    static const char note[] = "[allocation failed]\n";
    if (--left || write(STDERR_FILENO, note, sizeof note - 1) < 0)
        return false;
    errno = ENOMEM;
    return true;
}

EXPORT void *malloc(size_t size) {
    return fails() ? NULL : real_malloc(size);
}

EXPORT void *calloc(size_t count, size_t size) {
    return fails() ? NULL : real_calloc(count, size);
}

EXPORT void *realloc(void *memory, size_t size) {
    return fails() ? NULL : real_realloc(memory, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return fails() ? NULL : real_memalign(alignment, size);
}

EXPORT int accept_connection(int fd, void *address, void *size, int flags) __asm__("accept4");
int accept_connection(int fd, void *address, void *size, int flags) {
    long count = atomic_exchange(&later, 0);
    if (count)
        left = count;
    return (int)syscall(SYS_accept4, fd, address, size, flags);
}
