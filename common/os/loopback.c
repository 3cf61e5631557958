/* The ports of a connection on loopback. */
#include "loopback.h"

#include "network.h"

#include <stdbool.h>

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static unsigned port_on_loopback(const union address *address) {
    if (address->any.sa_family == AF_INET) {
        bool is_loopback = ntohl(address->four.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        return is_loopback ? ntohs(address->four.sin_port) : 0;
    }
    if (address->any.sa_family != AF_INET6)
        return 0;
    const struct in6_addr *six = &address->six.sin6_addr;
    bool is_mapped = IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == IN_LOOPBACKNET;
    return is_mapped || IN6_IS_ADDR_LOOPBACK(six) ? ntohs(address->six.sin6_port) : 0;
}

unsigned loopback_own_port(int fd) {
    union address address = {.six = {0}};
    getsockname(network_socket_of(fd), &address.any, &(socklen_t){sizeof address});
    return port_on_loopback(&address);
}

unsigned loopback_peer_port(int fd) {
    union address address = {.six = {0}};
    getpeername(network_socket_of(fd), &address.any, &(socklen_t){sizeof address});
    return port_on_loopback(&address);
}
