/* The fields of a record, and whether a host's fit a device's. */
#pragma once

#include "client/link/base.h"

/* Zeroed, it is empty. It owns the names. */
struct fields {
    cls_field *items;
    size_t count;
};

/* Copies the field, without the indices in its name. */
cls_status fields_add(struct fields *fields, cls_field field);
cls_status fields_copy(struct fields *fields, const cls_field *given, size_t count);
void fields_release(struct fields *fields);
bool fields_equal(const struct fields *a, const struct fields *b);
/* CLS_E_TYPE names the first difference, and shows both layouts. */
cls_status fields_check(const struct fields *host, const struct fields *device, const char *type);
