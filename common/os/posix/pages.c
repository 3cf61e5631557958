/* Private pages, on POSIX. */
#include "common/os/shared_memory.h"

#include <sys/mman.h>

void *pages_map(size_t size, bool lazily) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (lazily ? MAP_NORESERVE : 0);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void pages_unmap(void *memory, size_t size) {
    if (memory)
        munmap(memory, size);
}
