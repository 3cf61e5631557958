/* The code that is loaded, on Linux. */
#include "common/os/files.h"
#include "common/os/process.h"

#include <link.h>
#include <stdlib.h>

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

bool files_find_own_code(char path[PATH_MAX]) {
    const char *own = "";
    dl_iterate_phdr(name_if_own, &own);
    return realpath(own, path);
}

static int read_unload_count(struct dl_phdr_info *library, size_t size, void *count) {
    *(uint64_t *)count = library->dlpi_subs;
    return 1;
}

uint64_t process_unload_count(void) {
    uint64_t count = 0;
    dl_iterate_phdr(read_unload_count, &count);
    return count;
}
