/* Connects sockets. Each call returns a socket that does not block, or -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

typedef struct sockaddr_un local_address;

/* False if the path is too long. */
bool local_address_init(local_address *address, const char *path);
/* The socket's path for a daemon that this user started by hand. */
void local_address_of_own_daemon(char *path, size_t size);
/* Whether the socket belongs to this user, and something listens on it. */
bool local_address_is_own_listener(const local_address *address);

/* Fails with EAFNOSUPPORT on a system that the daemon does not run on. */
int connect_locally(const local_address *address, uint64_t deadline);
/* Tries each of the host's addresses. If it has none, `why_unknown` says why; else that is NULL. */
int connect_to_host(const char *host, const char *port, uint64_t deadline,
                    const char **why_unknown);
