/* A driver's answers about its platform and devices, less what cannot be offered through the
 * daemon.
 */
#pragma once

#include "icd.h"

/* Answers a query of clGetPlatformInfo or clGetDeviceInfo, to which the driver gave `fact`. */
cl_int offer_answer(struct query query, cl_uint name, struct bytes fact);
/* Whether a query belongs to an extension that is not offered. */
bool offer_lacks_query(cl_device_info name);
