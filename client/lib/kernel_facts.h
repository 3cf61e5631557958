/* What is worked out about a kernel from its text, when a launch first needs it. */
#pragma once

#include "client/core/core.h"

cls_status kernel_facts_init(cls_kernel *kernel);
void kernel_facts_release(cls_kernel *kernel);

/* Check a described array, and an image, against their parameter. */
cls_status kernel_check_records(cls_kernel *kernel, size_t index, const struct fields *host);
cls_status kernel_check_pixels(cls_kernel *kernel, size_t index, const cls_image *image);
bool kernel_uses_more_dimensions(cls_kernel *kernel);
bool kernel_may_drop_const(const cls_kernel *kernel, size_t index);
bool kernel_indexes_by_id(cls_kernel *kernel, size_t index);
