/* Memory that two processes share and neither can shrink under the other. */
#include "common/os/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

cls_status memfd_make(const char *name, size_t size, int *fd, void **memory, struct error *error) {
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    cls_status status;
    if (*fd < 0 || ftruncate(*fd, (off_t)size) ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        status = error_set(error, CLS_E_SYSTEM, "cannot create %zu bytes of shared memory: %s",
                           size, strerror(errno));
    else
        status = memfd_map(*fd, size, memory, error);
    if (status && *fd >= 0) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

cls_status memfd_map(int fd, size_t size, void **memory, struct error *error) {
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file))
        return error_set(error, CLS_E_INVALID,
                         "shared memory must be a memfd sealed with F_SEAL_SHRINK");
    if ((uint64_t)file.st_size < size)
        return error_set(error, CLS_E_INVALID, "the memfd holds %lld bytes, not %zu",
                         (long long)file.st_size, size);
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return error_set(error, CLS_E_MEMORY, "cannot map %zu bytes of shared memory: %s", size,
                         strerror(errno));
    *memory = mapped;
    return CLS_OK;
}
