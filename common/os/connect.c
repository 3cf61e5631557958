/* Finds the addresses to connect to. */
#include "connect.h"

#include "network.h"

#include <errno.h>
#include <stdio.h>

int connect_to_host(const char *host, const char *port, uint64_t deadline,
                    const char **why_unknown) {
    struct addrinfo *found;
    network_start();
    int fd = -1,
        problem = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    *why_unknown = problem ? gai_strerror(problem) : NULL;
    if (problem)
        return -1;
    for (const struct addrinfo *address = found; address && fd < 0; address = address->ai_next) {
        fd = network_connect(address->ai_addr, (socklen_t)address->ai_addrlen, deadline);
        problem = errno;
    }
    freeaddrinfo(found);
    errno = problem;
    return fd;
}

bool local_address_init(local_address *address, const char *path) {
    *address = (local_address){.sun_family = AF_UNIX};
    int size = snprintf(address->sun_path, sizeof address->sun_path, "%s", path);
    return (size_t)size < sizeof address->sun_path;
}
