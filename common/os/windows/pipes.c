/* The threads that move bytes between pipes and pairs of sockets. */
#include "pipes.h"

#include "common/os/clock.h"
#include "common/os/socket.h"

#include <pthread.h>

#define PIPE_BYTES (256 * KIB)

struct pump {
    HANDLE pipe;
    int fd;
    char bytes[PIPE_BYTES];
};

static void *destroy(struct pump *pump) {
    CloseHandle(pump->pipe);
    descriptor_close(pump->fd);
    free(pump);
    return NULL;
}

static void *write_pipe(void *argument) {
    struct pump *pump = argument;
    for (ssize_t got; socket_wait(pump->fd, SOCKET_READ, NEVER) &&
                      (got = socket_receive(pump->fd, pump->bytes, PIPE_BYTES)) > 0;)
        if (!WriteFile(pump->pipe, pump->bytes, (DWORD)got, &(DWORD){0}, NULL))
            break;
    return destroy(pump);
}

static bool send_all(int fd, const char *bytes, size_t size) {
    for (ssize_t sent; size; bytes += sent, size -= (size_t)sent)
        if (!socket_wait(fd, SOCKET_WRITE, NEVER) || (sent = socket_send(fd, bytes, size)) < 0)
            return false;
    return true;
}

static void *read_pipe(void *argument) {
    struct pump *pump = argument;
    for (DWORD got; ReadFile(pump->pipe, pump->bytes, PIPE_BYTES, &got, NULL);)
        if (!send_all(pump->fd, pump->bytes, got))
            break;
    return destroy(pump);
}

static int start(int *own, HANDLE *given, bool child_reads) {
    HANDLE reading, writing;
    if (!win32_check(CreatePipe(&reading, &writing, NULL, PIPE_BYTES)))
        return errno;
    *given = child_reads ? reading : writing;
    int ends[2] = {-1, -1};
    struct pump *pump = malloc(sizeof *pump);
    if (!pump || socket_pair(ends)) {
        CloseHandle(child_reads ? writing : reading);
        free(pump);
        return ENOMEM;
    }
    *own = ends[0];
    pump->pipe = child_reads ? writing : reading;
    pump->fd = ends[1];
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, child_reads ? write_pipe : read_pipe, pump);
    if (problem)
        destroy(pump);
    else
        pthread_detach(thread);
    return problem;
}

int pipe_to_child(int *own, HANDLE *given) {
    return start(own, given, true);
}

int pipe_from_child(int *own, HANDLE *given) {
    return start(own, given, false);
}
