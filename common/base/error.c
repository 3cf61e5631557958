/* A failure as a code and a sentence. */
#include "error.h"

#include "macros.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const statuses[] = {
#define ROW(constant, value, name, meaning) [value] = (name),
    CLS_STATUS_LIST(ROW)
#undef ROW
};

void error_format(struct error *error, cls_status code, int opencl, const char *format, ...) {
    char text[sizeof error->text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    error->code = code;
    error->opencl = opencl;
    error->full = NULL;
    memcpy(error->text, text, strlen(text) + 1);
}

cls_status error_prefix(struct error *error, const char *format, ...) {
    char prefix[512];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    return error_set_opencl(error, error->code, error->opencl, "%s: %s", prefix, error->text);
}

const char *status_name(cls_status code) {
    return (size_t)code < COUNT_OF(statuses) ? statuses[code] : "unknown";
}

cls_status status_parse(const char *name) {
    for (size_t code = 1; code < COUNT_OF(statuses); code++)
        if (!strcmp(name, statuses[code]))
            return (cls_status)code;
    return CLS_E_SYSTEM;
}
