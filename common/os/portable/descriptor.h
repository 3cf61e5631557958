/* The table of descriptors.
 *
 * The client relies on what Linux does with sockets: to shut one down wakes the threads that wait
 * for it and keeps what has arrived, and a wait tells a half-closed one from a closed one. Windows
 * and macOS do neither. So there a descriptor is an index into this table, which keeps that state.
 * An entry is one of the system's sockets, or one end of a pair that exists only in memory. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/list.h"
#include "native.h"

#include <pthread.h>

#define PAIR_BYTES (512 * KIB) /* that each direction holds */

struct descriptor {
    system_socket socket; /* NO_SOCKET for an end of a pair */
    bool is_read_shut, is_write_shut;

    struct descriptor *peer; /* NULL once it has been closed */
    struct buffer unread;
    size_t unread_from;

    bool has_ended; /* the socket's peer will send no more */
    int problem;    /* what broke it */
    bool was_silent;
    uint64_t progress, heard_at;
};

/* For all entries, and for all below but descriptor_adopt. */
extern pthread_mutex_t descriptor_lock;

/* Enters the socket, or with NO_SOCKET a new end. Returns its descriptor, or -1 with errno set. */
int descriptor_add(system_socket socket);
/* The same for a caller without the lock. It closes the socket if it fails. */
int descriptor_adopt(system_socket socket);
/* NULL with errno set if there is none. */
struct descriptor *descriptor_find(int fd);
/* Frees the entry, and leaves its socket open. */
void descriptor_remove(int fd);

static inline size_t descriptor_unread(const struct descriptor *end) {
    return end->unread.size - end->unread_from;
}

/* Notes what a call on its socket has returned, with the errno value if that is -1. */
void descriptor_note(struct descriptor *descriptor, ssize_t result, int problem);
