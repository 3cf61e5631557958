/* Status codes and element types, which the library, the protocol and the daemon share. */
#ifndef CLSERVE_TYPES_H
#define CLSERVE_TYPES_H

#include <stdint.h>

/* X(constant, value, name on the wire, meaning). Values and names never change. */
#define CLS_STATUS_LIST(X)                                                                         \
    X(CLS_OK, 0, "ok", "success")                                                                  \
    X(CLS_E_INVALID, 1, "invalid", "an argument is out of range or makes no sense")                \
    X(CLS_E_TYPE, 2, "type", "a dtype, shape or kernel argument does not match")                   \
    X(CLS_E_NOT_FOUND, 3, "not_found", "no such object, kernel or file")                           \
    X(CLS_E_BUILD, 4, "build", "the program does not compile")                                     \
    X(CLS_E_MEMORY, 5, "memory", "not enough device or host memory")                               \
    X(CLS_E_LIMIT, 6, "limit", "a stated limit was reached")                                       \
    X(CLS_E_DRIVER, 7, "driver", "an OpenCL call failed")                                          \
    X(CLS_E_POISONED, 8, "poisoned", "an earlier failure left the input without valid data")       \
    X(CLS_E_CRASHED, 9, "crashed", "a kernel or the driver crashed, which ended the session")      \
    X(CLS_E_TIMEOUT, 10, "timeout", "the time allowed has passed")                                 \
    X(CLS_E_CANCELLED, 11, "cancelled", "the work was cancelled")                                  \
    X(CLS_E_ADDRESS, 12, "address", "the URL is malformed or its host is unknown")                 \
    X(CLS_E_UNREACHABLE, 13, "unreachable", "no daemon answers at the URL")                        \
    X(CLS_E_DENIED, 14, "denied", "the daemon refused this user or token")                         \
    X(CLS_E_NO_DEVICE, 15, "no_device", "the daemon has no such device")                           \
    X(CLS_E_DISCONNECTED, 16, "disconnected", "the daemon or the link went away")                  \
    X(CLS_E_PROTOCOL, 17, "protocol", "the peer broke the protocol")                               \
    X(CLS_E_UNSUPPORTED, 18, "unsupported", "the daemon or device does not offer this")            \
    X(CLS_E_SYSTEM, 19, "system", "a system call failed")                                          \
    X(CLS_E_BUSY, 20, "busy", "the daemon has no room for this now")                               \
    X(CLS_E_CHECK, 21, "check", "the checker found a fault in a kernel")                           \
    X(CLS_E_INDEX, 22, "index", "an index is outside its axis")                                    \
    X(CLS_E_LINALG, 23, "linalg", "a matrix is singular, indefinite or rank-deficient")

#define CLS_STATUS_CONSTANT(constant, value, name, meaning) constant = (value),
typedef enum cls_status { CLS_STATUS_LIST(CLS_STATUS_CONSTANT) } cls_status;
#undef CLS_STATUS_CONSTANT

/* An element type: one of the constants below, or CLS_RECORD(bytes). */
typedef uint32_t cls_dtype;

enum {
    CLS_BOOL = 1, /* one byte */
    CLS_INT8,
    CLS_INT16,
    CLS_INT32,
    CLS_INT64,
    CLS_UINT8,
    CLS_UINT16,
    CLS_UINT32,
    CLS_UINT64,
    CLS_FLOAT16,
    CLS_FLOAT32,
    CLS_FLOAT64,
    CLS_COMPLEX64,
    CLS_COMPLEX128,
    CLS_RAW /* untyped bytes, which any parameter accepts */
};

/* A struct of 1 to CLS_MAX_RECORD bytes. */
#define CLS_RECORD(bytes) ((cls_dtype)(bytes) << 8)
#define CLS_MAX_RECORD 0xffffff
#define CLS_MAX_DIMS 8

#endif
