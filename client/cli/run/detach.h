/* The first and last steps of `clserve run --detach`. */
#pragma once

#include "run.h"

cls_status detach_begin(const struct run_request *request, cls_session **session);
/* Keeps the outputs, submits the job and prints its id. */
cls_status detach_submit(const struct run_request *request, cls_session *session,
                         struct binding *bindings, size_t count);
