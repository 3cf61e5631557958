/* Programs, their kernels, and launches with checked arguments. */
#ifndef CLSERVE_KERNELS_H
#define CLSERVE_KERNELS_H

#include <clserve/queues.h>

typedef struct cls_build_options {
    size_t size;
    cls_context *context; /* NULL: the default context */
    /* The source's path, for the log and for `#include "..."`. Default: the current folder. */
    const char *file;
    /* For the OpenCL compiler, such as "-cl-fast-relaxed-math". Each -I names a folder here. */
    const char *options;
    const char *const *include_dirs;
    size_t include_dir_count;
    /* "NAME" or "NAME=VALUE", which need no quoting. */
    const char *const *defines;
    size_t define_count;
} cls_build_options;

/* Builds OpenCL C. The files that it includes are read here and sent along, and no others. After
 * CLS_E_BUILD, cls_error() has the compiler's log. */
CLS_API cls_status cls_program_build(cls_session *session, const char *source,
                                     const cls_build_options *options, cls_program **program);
CLS_API cls_status cls_program_build_file(cls_session *session, const char *path,
                                          const cls_build_options *options, cls_program **program);
/* The compiler's warnings, or "". */
CLS_API const char *cls_program_log(const cls_program *program);
/* NULL past the last. */
CLS_API const char *cls_program_kernel_name(const cls_program *program, size_t index);
/* Its kernels live on. */
CLS_API void cls_program_destroy(cls_program *program);

typedef enum cls_param_kind {
    CLS_PARAM_VALUE,
    CLS_PARAM_GLOBAL,
    CLS_PARAM_CONSTANT,
    CLS_PARAM_LOCAL,
    CLS_PARAM_IMAGE,
    CLS_PARAM_SAMPLER
} cls_param_kind;

/* The library allocates these, and later releases may add members. */
typedef struct cls_param {
    const char *name, *type; /* as declared */
    cls_param_kind kind;
    cls_dtype dtype;  /* of the value or the pointed-to element, through typedefs */
    size_t width;     /* of a vector, else 1 */
    bool read_only;   /* as declared */
    bool drops_const; /* it is `read_only`, but the kernel's text may cast that away and write */
} cls_param;

CLS_API cls_status cls_kernel_create(cls_program *program, const char *name, cls_kernel **kernel);
CLS_API size_t cls_kernel_param_count(const cls_kernel *kernel);
/* NULL past the last. Lives as long as the kernel. */
CLS_API const cls_param *cls_kernel_param(const cls_kernel *kernel, size_t index);
/* CLS_FLOAT32, CLS_INT32 or CLS_UINT32, as the kernel reads or writes this image parameter: with
 * read_imagef, read_imagei or read_imageui. CLS_RAW if it does neither, and 0 if its text leaves
 * open which. A launch refuses an image of another kind. */
CLS_API cls_dtype cls_kernel_pixel_dtype(cls_kernel *kernel, size_t index);

/* What a kernel may be launched with. The library owns it, and later releases may add members. */
typedef struct cls_limits {
    size_t max_group_size;         /* work-items in a work-group */
    size_t max_local_size[3];      /* the same along each dimension */
    size_t required_local_size[3]; /* from reqd_work_group_size, or zeros */
    size_t preferred_multiple;     /* of a work-group's size */
    uint64_t local_memory_used;    /* bytes that the kernel declares */
    uint64_t local_memory_free;    /* bytes that are left for its `local` arguments */
    uint64_t private_memory;       /* bytes for each work-item */
} cls_limits;

/* On the session's device or, for a context without it, on that context's first. */
CLS_API const cls_limits *cls_kernel_limits(const cls_kernel *kernel);
CLS_API void cls_kernel_destroy(cls_kernel *kernel);

/* Make one with the functions below; its members are the library's. */
typedef struct cls_arg {
    uint32_t kind;
    cls_dtype dtype;
    const void *pointer;
    uint64_t bits;
} cls_arg;

/* NULL passes a null pointer. */
CLS_API cls_arg cls_arg_array(cls_array *array);
/* A number takes its parameter's type. It is refused if it would wrap or lose its fraction. */
CLS_API cls_arg cls_arg_int(int64_t value);
CLS_API cls_arg cls_arg_uint(uint64_t value);
CLS_API cls_arg cls_arg_real(double value);
/* A scalar or a vector of `count` components of exactly this dtype, read when it is launched. */
CLS_API cls_arg cls_arg_value(const void *value, cls_dtype dtype, size_t count);
/* A struct, whose size must be the device's. <clserve/records.h> checks its fields too. */
CLS_API cls_arg cls_arg_struct(const void *value, size_t bytes);
/* Local memory for this many of the parameter's elements. */
CLS_API cls_arg cls_arg_local(size_t count);

/* CLS_ARGS(a, b) stands for the two arguments `args` and `count`. */
#define CLS_ARGS(...)                                                                              \
    (const cls_arg[]){__VA_ARGS__}, sizeof((cls_arg[]){__VA_ARGS__}) / sizeof(cls_arg)

/* Dimension 0 is get_global_id(0). With `local` all zeros, the driver chooses. */
typedef struct cls_range {
    size_t dims;
    size_t global[3], local[3], offset[3];
} cls_range;

/* CLS_RANGE(width, height) */
#define CLS_RANGE(...)                                                                             \
    ((cls_range){.dims = sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), .global = {__VA_ARGS__}})

/* Fills in range->dims and range->global with one work-item for each element of the first array,
 * where that cannot be wrong. CLS_E_INVALID says why it could: the kernel uses a second dimension,
 * it can write an array or image of another size, it needs an input of another size element by
 * element, or the range has an offset. */
CLS_API cls_status cls_kernel_default_range(cls_kernel *kernel, const cls_arg *args, size_t count,
                                            cls_range *range);

/* Launches on the default queue and waits. Arguments and sizes that do not fit the kernel are
 * refused before anything is sent, so the arrays stay as they were. An empty range does nothing. */
CLS_API cls_status cls_kernel_run(cls_kernel *kernel, cls_range range, const cls_arg *args,
                                  size_t count);
CLS_API cls_status cls_enqueue_kernel(cls_kernel *kernel, cls_range range, const cls_arg *args,
                                      size_t count, const cls_order *order, cls_event **event);

#endif
