/* The table of descriptors. */
#include "descriptor.h"

#include <errno.h>
#include <stdlib.h>

pthread_mutex_t descriptor_lock = PTHREAD_MUTEX_INITIALIZER;
static struct descriptor **table;
static size_t table_size;

static bool grow(void) {
    size_t size = 2 * table_size + 16;
    struct descriptor **larger = reallocarray(table, size, sizeof *larger);
    if (!larger)
        return false;
    table = larger;
    while (table_size < size)
        table[table_size++] = NULL;
    return true;
}

int descriptor_add(system_socket socket) {
    size_t fd = 0;
    while (fd < table_size && table[fd])
        fd++;
    if ((fd == table_size && !grow()) || !(table[fd] = malloc(sizeof **table))) {
        errno = ENOMEM;
        return -1;
    }
    *table[fd] = (struct descriptor){.socket = socket};
    return (int)fd;
}

int descriptor_adopt(system_socket socket) {
    pthread_mutex_lock(&descriptor_lock);
    int fd = descriptor_add(socket);
    pthread_mutex_unlock(&descriptor_lock);
    if (fd < 0) {
        native_close(socket);
        errno = ENOMEM;
    }
    return fd;
}

struct descriptor *descriptor_find(int fd) {
    if (fd >= 0 && (size_t)fd < table_size && table[fd])
        return table[fd];
    errno = EBADF;
    return NULL;
}

void descriptor_remove(int fd) {
    buffer_release(&table[fd]->unread);
    free(table[fd]);
    table[fd] = NULL;
}

void descriptor_note(struct descriptor *descriptor, ssize_t result, int problem) {
    descriptor->has_ended |= !result;
    if (result < 0 && problem != EAGAIN && problem != EINTR && !descriptor->problem)
        descriptor->problem = problem;
}

system_socket network_socket_of(int fd) {
    pthread_mutex_lock(&descriptor_lock);
    const struct descriptor *descriptor = descriptor_find(fd);
    system_socket socket = descriptor ? descriptor->socket : NO_SOCKET;
    pthread_mutex_unlock(&descriptor_lock);
    return socket;
}
