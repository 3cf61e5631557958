/* Exchanges the changes to a mirrored object, which its twin tells from the bytes that stay. These
 * take a range of the root's host memory, and run with the context's mirrors locked. */
#pragma once

#include "memory.h"

/* Makes the twin equal to the program's memory. */
void twin_fill(cl_mem root);
bool twin_differs(cl_mem root, struct range range);
/* Writes what the program has changed to the device, and waits for that. With `exact_runs` above 0,
 * no other byte is written, and `complete` is false if that many runs of bytes were not enough. */
cls_status twin_push(cl_mem root, struct range range, size_t exact_runs, bool *complete);
/* Writes what the device has changed to the program's memory, and touches no other byte there. */
cls_status twin_pull(cl_mem root, struct range range);
