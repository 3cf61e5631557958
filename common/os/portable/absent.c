/* What only a machine with a daemon of its own needs: UNIX sockets, shared memory, and the hints
 * that keep the two ends of a ring close. */
#include "common/os/connect.h"
#include "common/os/descriptor.h"
#include "common/os/shared_memory.h"
#include "common/os/thread.h"

#include <errno.h>
#include <stdio.h>

void local_address_of_own_daemon(char *path, size_t size) {
    snprintf(path, size, "%s", "");
}

bool local_address_is_own_listener(const local_address *address) {
    return false;
}

int connect_locally(const local_address *address, uint64_t deadline) {
    errno = EAFNOSUPPORT;
    return -1;
}

cls_status memfd_map(int fd, size_t size, void **memory, struct error *error) {
    return error_set(error, CLS_E_UNSUPPORTED, "only Linux shares memory with a daemon");
}

cls_status memfd_make(const char *name, size_t size, int *fd, void **memory, struct error *error) {
    return memfd_map(*fd = -1, size, memory, error);
}

uint64_t descriptor_inode(int fd) {
    return 0;
}

bool descriptor_replace(int fd, int other) {
    errno = ENOTSUP;
    return false;
}

void thread_set_manner(enum thread_manner manner) {}

int thread_current_core(void) {
    return -1;
}

void thread_bind(int core) {}

void thread_unbind(void) {}

size_t thread_cores(void) {
    return thread_host_cores();
}

size_t thread_runnable_count(void) {
    return 0;
}
