/* The OpenCL C files of this folder, as text inside the worker, which may read no files. */
#pragma once

#define OPENCL_SOURCES(X)                                                                          \
    X(common)                                                                                      \
    X(search)                                                                                      \
    X(emulated)                                                                                    \
    X(element)                                                                                     \
    X(fused)                                                                                       \
    X(transpose)                                                                                   \
    X(fit)                                                                                         \
    X(scatter)                                                                                     \
    X(halves) X(group_scan) X(scan) X(sort) X(histogram) X(filter) X(resize)

#define DECLARE_SOURCE(name) extern const char name##_cl[];
OPENCL_SOURCES(DECLARE_SOURCE)
