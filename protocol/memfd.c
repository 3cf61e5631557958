/* Memory that two processes share and neither can shrink under the other. */
#include "memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

/* Most systems give shared memory no huge pages unless they are asked for in this way, which needs
 * a small page in each to be present. */
void memfd_prefer_huge_pages(void *memory, size_t size) {
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    char *start = (char *)memory + skipped;
    size = size > skipped ? (size - skipped) / HUGE_PAGE * HUGE_PAGE : 0;
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        (void)*(volatile char *)(start + at);
    if (size)
        madvise(start, size, MADV_COLLAPSE);
}

/* Huge pages need the address to be aligned like the offset in the file. */
static void *map_aligned(int fd, size_t size) {
    if (size < HUGE_PAGE)
        return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *room =
        mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return room;
    size_t before = -(uintptr_t)room % HUGE_PAGE, page = (size_t)sysconf(_SC_PAGESIZE);
    char *mapped = mmap(room + before, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
    int problem = errno;
    if (mapped == MAP_FAILED) {
        munmap(room, size + HUGE_PAGE);
    } else {
        munmap(room, before);
        munmap(mapped + (size + page - 1) / page * page, HUGE_PAGE - before);
    }
    errno = problem;
    return mapped;
}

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
    void *mapped = map_aligned(fd, size);
    if (mapped == MAP_FAILED)
        return error_set(error, CLS_E_MEMORY, "cannot map %zu bytes of shared memory: %s", size,
                         strerror(errno));
    *memory = mapped;
    return CLS_OK;
}
