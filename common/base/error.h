/* A failure as a code and a sentence. */
#pragma once

#include <clserve/types.h>

struct error {
    cls_status code;
    int opencl;       /* the OpenCL error code that fits, or 0 */
    const char *full; /* a longer form of `text` that someone else owns, or NULL */
    char text[2048];
};

void error_format(struct error *error, cls_status code, int opencl, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Each of these fills `error` and evaluates to its code. The arguments may include error->text. */
#define error_set(error, code, ...) (error_format(error, code, 0, __VA_ARGS__), (code))
#define error_set_opencl(error, code, opencl, ...)                                                 \
    (error_format(error, code, opencl, __VA_ARGS__), (code))
#define error_no_memory(error) error_set(error, CLS_E_MEMORY, "out of host memory")

/* Puts "<formatted>: " before the sentence. Returns the code. */
cls_status error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* "<call> failed with CL_NAME (-n): <hint>". Returns the code. */
cls_status error_from_opencl(struct error *error, const char *call, int opencl);

const char *status_name(cls_status code);
/* A name from a newer peer reads as CLS_E_SYSTEM. Never returns CLS_OK. */
cls_status status_parse(const char *name);
