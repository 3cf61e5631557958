/* Preloaded into a client, it holds up the TLS tunnel's thread between taking bytes and sending
 * them, as a busy host does. */
#include <sys/socket.h>
#include <unistd.h>

__attribute__((visibility("default"))) ssize_t send(int fd, const void *bytes, size_t size,
                                                    int flags) {
    usleep(20000);
    return sendto(fd, bytes, size, flags, NULL, 0);
}
