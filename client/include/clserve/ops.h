/* Built-in operations on arrays that stay on the device. */
#ifndef CLSERVE_OPS_H
#define CLSERVE_OPS_H

#include <clserve/arrays.h>

#endif
