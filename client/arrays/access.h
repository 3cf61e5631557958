/* Gives requests that know nothing of views, such as transfers and launches, an array's elements as
 * one run in an array of the worker's. Where they are not that already, a copy stands in. */
#pragma once

#include "work.h"

enum {
    ACCESS_READS = 1,
    ACCESS_WRITES = 2,
    ACCESS_ALL = 4,      /* with ACCESS_WRITES alone: every element is written */
    ACCESS_ALONE = 8,    /* the worker's array must have no other elements */
    ACCESS_BLOCKS = 16,  /* with ACCESS_WRITES: the caller goes on as if the write were done */
    ACCESS_NO_ALIAS = 32 /* with ACCESS_ALONE: a part of an array is always copied */
};

struct access {
    uint64_t id, offset;
    unsigned how;
    cls_array *array;
    struct source source;          /* held */
    struct value *copy, *original; /* held, or NULL */
    uint32_t alias;
};

/* Whether the array's elements may repeat, so that it cannot be written to. */
bool access_repeats(const cls_array *array);
/* Whether two views may share some elements without being the same. */
bool access_overlap_in_part(const cls_array *first, const cls_array *second);
/* Call access_close afterwards, also if this fails. */
cls_status access_open(struct work *work, struct access *access, cls_array *array, unsigned how);
/* For accesses that one request has together: the second joins the first if they are the same
 * elements, and if they overlap, each copy gives back only what has changed in it. */
cls_status access_share(struct work *work, struct access *first, struct access *second);
/* Writes a copy back, unless `status` is a failure. Returns that or its own. */
cls_status access_close(struct work *work, struct access *access, cls_status status);
