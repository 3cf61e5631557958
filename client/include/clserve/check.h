/* Running kernels under a checker. */
#ifndef CLSERVE_CHECK_H
#define CLSERVE_CHECK_H

#include <clserve/arrays.h>

#endif
