/* Named sessions, and the daemon's status. */
#ifndef CLSERVE_SHARING_H
#define CLSERVE_SHARING_H

#include <clserve/arrays.h>

#endif
