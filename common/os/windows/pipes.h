/* Joins a child's pipes to pairs of sockets, since Windows cannot wait for a pipe beside a socket.
 */
#pragma once

#include "win32.h"

/* Each gives a descriptor, and the handle at its other end for the child to inherit. A thread moves
 * the bytes until either side closes. They return 0 or an errno value. */
int pipe_to_child(int *own, HANDLE *given);
int pipe_from_child(int *own, HANDLE *given);
