/* What all of the ICD shares: its entry points, its objects' lifetimes, errors and queries. */
#pragma once

#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include "client/core/core.h"

#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY(name) __typeof__(cl##name) icd_##name;
#include "entries.def"
#undef ENTRY

extern struct dispatch {
    cl_icd_dispatch table;
    void *later[32]; /* a newer loader knows more calls than these headers do */
} dispatch;

/* The values are unlikely ones, so that a stray pointer is seldom taken for an object. */
enum kind {
    KIND_PLATFORM = 0x636c7300,
    KIND_DEVICE,
    KIND_CONTEXT,
    KIND_QUEUE,
    KIND_EVENT,
    KIND_MEMORY,
    KIND_SAMPLER,
    KIND_PROGRAM,
    KIND_KERNEL
};

/* The start of every cl_* object. */
struct object {
    const cl_icd_dispatch *dispatch; /* first, for the loader */
    enum kind kind;
    atomic_uint references; /* the program's own */
    atomic_uint holds;      /* the references, plus holds by other objects */
    void (*destroy)(void *object);
    struct object *next_listed;
    uint64_t serial; /* while it is listed */
};

/* Zeroed, with one reference; NULL if memory runs out. `destroy` ends with object_free. */
void *object_create(enum kind kind, size_t size, void (*destroy)(void *));
void object_free(void *object);
void *object_hold(void *object);
/* False if its destruction has begun. */
bool object_try_hold(void *object);
/* Accepts NULL. */
void object_drop(void *object);
/* The error for what should be an object of this kind, and is not. */
cl_int object_invalid(enum kind kind);
cl_int object_retain(void *object, enum kind kind);
cl_int object_release(void *object, enum kind kind);

static inline bool is_a(const void *object, enum kind kind) {
    return object && ((const struct object *)object)->kind == kind;
}

/* A kernel's argument is any bytes, and does not keep its object alive. So memory objects and
 * samplers are listed while they exist. */
void object_list(void *object);
void object_unlist(void *object);
/* A number that no other object ever has; 0 unless this address is a listed object. */
uint64_t object_serial(const void *address);

/* In the child of a fork, where the thread that held the list's lock is gone. */
void objects_unlock(void);

/* Ends a clCreate* call. If `result` is an error, it drops the object and returns NULL. */
void *created(void *object, cl_int result, cl_int *result_out);

/* OpenCL wants a list to be NULL if its count is 0, and only then. */
static inline bool count_matches_list(cl_uint count, const void *list) {
    return count ? list != NULL : list == NULL;
}

/* Callbacks that run when an object is destroyed, newest first. */
struct destructor {
    struct destructor *next;
    void (*function)(void);
    void *data;
};

cl_int destructor_add(struct destructor *_Atomic *list, void (*function)(void), void *data);
/* Removes the newest. False if there is none. */
bool destructor_take(struct destructor *_Atomic *list, struct destructor *destructor);

/* The last three arguments of every clGet*Info. */
struct query {
    size_t room;
    void *value;
    size_t *size;
};

cl_int answer(struct query query, const void *bytes, size_t size);
cl_int answer_text(struct query query, const char *text);
#define ANSWER(query, type, value) answer(query, &(type){value}, sizeof(type))

/* Zero-terminated pairs of 64-bit keys and values, as a creating call was given them. */
struct properties {
    cl_ulong items[12];
    size_t size; /* in bytes, with the terminator; 0 for NULL */
};

/* False if a key comes twice or they are too many. */
bool properties_keep(struct properties *properties, const cl_ulong *given);
