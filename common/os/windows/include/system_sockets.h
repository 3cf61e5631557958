/* BSD sockets, on Windows. */
#pragma once

#include <winsock2.h>
#include <ws2tcpip.h>

typedef SOCKET system_socket;
#define NO_SOCKET INVALID_SOCKET

#define SHUT_WR SD_SEND
#define IN_LOOPBACKNET 127
/* From Windows 10 version 1709. mingw-w64 10 lacks them. */
#define TCP_KEEPIDLE 3
#define TCP_KEEPCNT 16
#define TCP_KEEPINTVL 17
