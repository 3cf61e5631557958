/* Jobs that outlive their connection. */
#ifndef CLSERVE_JOBS_H
#define CLSERVE_JOBS_H

#include <clserve/arrays.h>

#endif
