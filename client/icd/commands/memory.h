/* Buffers, images and samplers. Their bytes live on the device: what a program maps is a copy that
 * a map fills and an unmap writes back. So is the memory of CL_MEM_USE_HOST_PTR, unless it is
 * mirrored.
 */
#pragma once

#include "client/core/core.h"
#include "protocol/wire/box.h"
#include "queue.h"

#define DEVICE_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)

struct range {
    size_t start, end;
};

/* See known.h. The context's lock guards it. */
struct known {
    char *bytes; /* of `range`; or NULL */
    struct range range;
    _Atomic uint64_t version;
    struct list in_written; /* a command has written it since the program last waited */
    bool was_awaited;       /* the program has waited, and no command has written it since */
    struct range wanted;    /* what to read ahead at the next wait */
};

struct _cl_mem { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_context context; /* held */
    struct handle *remote;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size;
    char *host_pointer; /* with CL_MEM_USE_HOST_PTR */
    bool has_properties;
    cl_mem parent; /* held: the buffer of a sub-buffer, or what has an image's pixels */
    cl_mem root;   /* has the bytes: this object, or its furthest parent */
    size_t offset; /* in the root */
    struct image_type image;
    size_t row_pitch, slice_pitch; /* of an image's copy on the host */
    struct destructor *_Atomic destructors;

    pthread_mutex_t lock;
    atomic_uint map_count;
    struct list mappings;     /* a root's, with those of its parts */
    atomic_uint mapped;       /* how many those are */
    char *copy;               /* a root's, once it has been mapped */
    cls_shared *shared;       /* holds the copy, with CL_MEM_ALLOC_HOST_PTR */
    struct list map_commands; /* a root's: maps and unmaps that may still touch the copy */
    void (*resume)(void *);   /* a root's: goes on with its destruction after those */

    /* A root's first bytes; see contents.h. */
    cls_event *allocation, *arrival; /* each may be NULL */
    atomic_bool unsent;              /* they are still only at `host_pointer` */
    atomic_bool usable;              /* commands need not wait for any of this */

    struct known known; /* a root's */

    /* A mirrored root's; see mirror.h. */
    char *host; /* the memory that acts as shared */
    char *_Atomic twin;
    struct list in_mirrors;
    struct range due; /* to be pulled */
    bool stale;       /* bytes of the device could not be read */
};

struct _cl_sampler { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_context context; /* held */
    struct handle *remote;
    cl_bool normalized;
    cl_addressing_mode addressing;
    cl_filter_mode filter;
    struct properties properties;
};

/* The bytes of its root that a touch of a memory object covers. */
static inline struct range touch_range(const struct touch *touch) {
    cl_mem memory = touch->memory;
    if (memory->type != CL_MEM_OBJECT_BUFFER || !touch->size)
        return (struct range){memory->offset, memory->offset + memory->size};
    size_t start = memory->offset + touch->offset;
    return (struct range){start, start + touch->size};
}

/* Checks the flags and the pointer, and makes an object with no remote. */
cl_int memory_make(cl_mem *out, cl_context context, cl_mem_flags flags, void *host, cl_mem parent);
/* Ends a creation: sends the bytes that the flags ask for, and lists the object. */
cl_mem memory_complete(cl_mem memory, void *host, cl_int result, cl_int *result_out);
/* Applies the properties of a clCreate*WithProperties call, of which none is known. */
cl_mem memory_with_properties(cl_mem memory, const cl_mem_properties *properties,
                              cl_int *result_out);
