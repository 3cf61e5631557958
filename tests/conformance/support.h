/* What the plain OpenCL tests share: a context over the first platform's devices, and a queue. */
#pragma once

#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include <CL/cl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, CL_SUCCESS)
#define SIZES(...) ((const size_t[3]){__VA_ARGS__})
/* The last three arguments of a command that waits for nothing and gives no event. */
#define PLAIN 0, NULL, NULL

extern cl_device_id devices[8];
extern cl_uint device_count;
extern cl_context context;
extern cl_command_queue queue;
extern cl_int result;

int open_context(void **state);
int close_context(void **state);

/* The first device's answer. */
uint64_t device_number(cl_device_info name);
cl_command_queue make_queue(cl_command_queue_properties flags);
/* `bytes` may be NULL. */
cl_mem make_buffer(size_t size, const void *bytes);
cl_program make_program(const char *source);
/* The program's kernel named "k". Releases the program. */
cl_kernel kernel_of(cl_program program);
cl_kernel make_kernel(const char *source, const char *options);
void set_memory(cl_kernel kernel, cl_uint index, cl_mem memory);
/* Bytes in which no short run repeats. */
unsigned char *make_noise(size_t size);
cl_int read_int(cl_command_queue from, cl_mem buffer);
/* Runs one work-item of a kernel whose first parameter is a `global int *`, and returns that int.
 */
cl_int run_once(cl_command_queue on, cl_kernel kernel);
cl_int status_of(cl_event event);
