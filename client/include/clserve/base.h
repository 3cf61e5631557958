/* Handles, errors and dtypes. Include <clserve.h>, which states the general rules. */
#ifndef CLSERVE_BASE_H
#define CLSERVE_BASE_H

#include <clserve/types.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __GNUC__
#define CLS_VISIBLE __attribute__((visibility("default")))
#else
#define CLS_VISIBLE
#endif

#ifdef __cplusplus
#define CLS_API extern "C" CLS_VISIBLE
#else
#define CLS_API CLS_VISIBLE
#endif

/* The function only stores its first argument, so that memory may be uninitialised. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define CLS_ONLY_STORES __attribute__((access(none, 1)))
#else
#define CLS_ONLY_STORES
#endif

/* CLS_OPTIONS(cls_connect_options, .device = "gpu") */
#define CLS_OPTIONS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})

typedef struct cls_session cls_session;
typedef struct cls_context cls_context;
typedef struct cls_queue cls_queue;
typedef struct cls_event cls_event;
typedef struct cls_array cls_array;
typedef struct cls_shared cls_shared;
typedef struct cls_program cls_program;
typedef struct cls_kernel cls_kernel;

CLS_API const char *cls_version(void);

/* What this thread's latest failed call has to say, with the log if it was a build. Valid until the
 * thread's next call. It may quote text from the daemon. */
CLS_API const char *cls_error(void);
/* The OpenCL error code that fits that failure, or 0. */
CLS_API int cls_error_opencl(void);
/* "not_found" */
CLS_API const char *cls_status_name(cls_status status);

/* Bytes per element; 0 for a value that is no dtype. */
CLS_API size_t cls_dtype_size(cls_dtype dtype);
/* "float32" or "record36". Valid until this thread calls it again. */
CLS_API const char *cls_dtype_name(cls_dtype dtype);
/* The inverse; 0 for an unknown name. */
CLS_API cls_dtype cls_dtype_parse(const char *name);

#endif
