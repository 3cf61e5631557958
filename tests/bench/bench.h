/* The benchmark's parts. Each side is measured in a process of its own, which exits on any failure
 * or wrong result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum row {
    ROW_LAUNCH,
    ROW_LAUNCH_P99,
    ROW_SMALL_JOB,
    ROW_PIPELINED,
    ROW_UPLOAD,
    ROW_DOWNLOAD,
    ROW_PINNED_UPLOAD,
    ROW_PINNED_DOWNLOAD,
    ROW_FIRST_RESULT,
    ROW_COUNT
};

struct figures {
    double value[ROW_COUNT]; /* 0: not measured */
    char device[128];
};

struct plan {
    size_t bulk_bytes;
    size_t repeats;     /* of a small operation */
    bool remote;        /* there are no shared arrays to measure */
    const char *device; /* the name that native OpenCL must match, or "" */
};

#define SMALL_COUNT 1024
#define KERNEL_SOURCE "kernel void bump(global uint *a) { a[get_global_id(0)] += 1; }"

/* One way to reach a device. It has a small array of SMALL_COUNT uint32 and a large one. */
struct side {
    /* Connects, builds the kernel and creates the small array, as zeros. */
    void (*open)(const char *where, const struct plan *plan, char *device, size_t room);
    void (*create_large)(size_t bytes);
    /* Adds one to each element of the small array. */
    void (*launch)(bool wait);
    void (*finish)(void);
    /* Does not wait for the device. */
    void (*write)(bool large, const void *host, size_t bytes);
    void (*read)(bool large, void *host, size_t bytes);
    void *(*create_pinned)(size_t bytes);
};

extern const struct side clserve_side, opencl_side;

void measure_side(const struct side *side, const char *where, const struct plan *plan,
                  struct figures *figures);
/* A blocking byte stream with no device behind it: a TCP socket on loopback, or else ssh to
 * `ssh_url`, where this program must have the same path. */
void measure_socket(const char *ssh_url, const struct plan *plan, struct figures *figures);
/* The far end of that stream. */
_Noreturn void echo(int input, int output, const struct plan *plan);

_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));
double seconds_now(void);
/* Sorts the samples. */
double quantile(double *samples, size_t count, double fraction);
/* Touched, ordinary memory. */
void *host_memory(size_t bytes);
