/* BSD sockets, on POSIX. */
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

typedef int system_socket;
#define NO_SOCKET (-1)
