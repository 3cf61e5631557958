/* Buffers, images and samplers. Their bytes live on the device: what a program maps, and the memory
 * behind CL_MEM_USE_HOST_PTR, is a copy that a map fills and an unmap writes back. */
#pragma once

#include "client/core/core.h"
#include "protocol/wire/box.h"
#include "queue.h"

#define DEVICE_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)

struct _cl_mem { /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
    struct object object;
    cl_context context; /* held */
    struct handle *remote;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size;
    char *host_pointer; /* with CL_MEM_USE_HOST_PTR */
    bool has_properties;
    cl_mem parent; /* held: the buffer of a sub-buffer or of an image */
    cl_mem root;   /* has the bytes: this object, or its furthest parent */
    size_t offset; /* in the root */
    struct image_type image;
    size_t row_pitch, slice_pitch; /* of an image's copy on the host */
    struct destructor *_Atomic destructors;

    pthread_mutex_t lock;
    struct list mappings;
    char *copy;               /* a root's, once it has been mapped */
    cls_shared *shared;       /* holds the copy, with CL_MEM_ALLOC_HOST_PTR */
    struct list map_commands; /* a root's: maps and unmaps that may still touch the copy */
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

/* Checks the flags and the pointer, and makes an object with no remote. */
cl_int memory_make(cl_mem *out, cl_context context, cl_mem_flags flags, void *host, cl_mem parent);
/* Ends a creation: sends the bytes that the flags ask for, and lists the object. */
cl_mem memory_complete(cl_mem memory, void *host, cl_int result, cl_int *result_out);
/* Applies the properties of a clCreate*WithProperties call, of which none is known. */
cl_mem memory_with_properties(cl_mem memory, const cl_mem_properties *properties,
                              cl_int *result_out);

/* In map.c. True if a map or unmap is under way; `then` is called with the root once that ends. */
bool map_postpone(cl_mem root, void (*then)(void *));
void map_release(cl_mem memory);

/* What a command touches of a memory object. In part.c, whose functions check what they are given.
 */
struct part {
    cl_mem memory;
    uint64_t offset, size; /* with a box, of the bytes from its first to its last */
    bool boxed;
    struct box box;
    struct msg_box wire;
    uint64_t room[6];
};

cl_int part_of_buffer(struct part *part, cl_command_queue queue, cl_mem buffer, size_t offset,
                      size_t size);
cl_int part_of_rect(struct part *part, cl_command_queue queue, cl_mem buffer, const size_t *origin,
                    const size_t *region, size_t row_pitch, size_t slice_pitch);
cl_int part_of_image(struct part *part, cl_command_queue queue, cl_mem image, const size_t *origin,
                     const size_t *region);
struct part part_whole(cl_mem memory);
/* For a request's `box`; it points into the part. */
field_box part_box(struct part *part);
bool parts_overlap(const struct part *a, const struct part *b);
/* Host memory at `pointer` in the part's shape. The pitches must be valid, and not 0 for a box. */
struct host part_host(const struct part *part, const void *pointer, size_t row_pitch,
                      size_t slice_pitch);
/* Whether the host may read, or write, the object. */
bool host_may(cl_mem memory, bool write);
/* In transfer.c: transfer_write or transfer_read. */
cls_status part_move(struct order *order, struct part *part, const struct host *host, bool write,
                     bool blocking, cls_event **sent);
