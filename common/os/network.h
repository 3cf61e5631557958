/* What each system gives the files here that work with addresses. */
#pragma once

#include <stdint.h>
#include <system_sockets.h>

/* Call it before the first use of the system's sockets or resolver. */
void network_start(void);
/* A connected descriptor that does not block, or -1 with errno set. */
int network_connect(const struct sockaddr *address, socklen_t size, uint64_t deadline);
/* The system's socket behind a descriptor, or NO_SOCKET. */
system_socket network_socket_of(int fd);
/* On POSIX: a descriptor, and a socket of the system's at its other end. Returns 0 or an errno
 * value. */
int network_pair_for_child(int *own, int *given);
