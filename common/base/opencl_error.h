/* OpenCL's error codes with a hint for each. Clients have no OpenCL headers, so the numbers stand
 * here, as OPENCL_<name>. */
#pragma once

#define OPENCL_ERRORS(X)                                                                           \
    X(DEVICE_NOT_FOUND, -1, "the driver sees no device; check the rights on its device nodes")     \
    X(DEVICE_NOT_AVAILABLE, -2, "another process may hold the device in exclusive mode")           \
    X(COMPILER_NOT_AVAILABLE, -3, "install the driver's compiler package")                         \
    X(MEM_OBJECT_ALLOCATION_FAILURE, -4, "the device is out of memory; free or shrink arrays")     \
    X(OUT_OF_RESOURCES, -5, "a kernel went out of bounds, or needs a smaller work-group")          \
    X(OUT_OF_HOST_MEMORY, -6, "the daemon's machine is out of memory")                             \
    X(PROFILING_INFO_NOT_AVAILABLE, -7, "use a queue with timings, and wait for the event")        \
    X(MEM_COPY_OVERLAP, -8, "copy through a second array")                                         \
    X(IMAGE_FORMAT_MISMATCH, -9, "both images need the same channels and channel type")            \
    X(IMAGE_FORMAT_NOT_SUPPORTED, -10, "try four channels, or another channel type")               \
    X(BUILD_PROGRAM_FAILURE, -11, "see the build log")                                             \
    X(MAP_FAILURE, -12, "the driver could not pin this much host memory")                          \
    X(MISALIGNED_SUB_BUFFER_OFFSET, -13, "use a multiple of the device's base alignment")          \
    X(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14, "an earlier command failed")                 \
    X(COMPILE_PROGRAM_FAILURE, -15, "see the build log")                                           \
    X(LINKER_NOT_AVAILABLE, -16, "build the program from one source")                              \
    X(LINK_PROGRAM_FAILURE, -17, "a function is missing or defined twice; see the build log")      \
    X(DEVICE_PARTITION_FAILED, -18, "use the whole device")                                        \
    X(KERNEL_ARG_INFO_NOT_AVAILABLE, -19, "build the program from source")                         \
    X(INVALID_VALUE, -30, "check sizes, offsets and flags")                                        \
    X(INVALID_DEVICE_TYPE, -31, "ask for a GPU, a CPU or any device")                              \
    X(INVALID_PLATFORM, -32, "the driver and the ICD loader may not match")                        \
    X(INVALID_DEVICE, -33, "the device is not one of this context's")                              \
    X(INVALID_CONTEXT, -34, "objects from different contexts were mixed")                          \
    X(INVALID_QUEUE_PROPERTIES, -35, "the device does not offer this kind of queue")               \
    X(INVALID_COMMAND_QUEUE, -36, "on NVIDIA this follows a kernel that went out of bounds")       \
    X(INVALID_HOST_PTR, -37, "the host pointer and the memory flags disagree")                     \
    X(INVALID_MEM_OBJECT, -38, "pass a live array or image of the kind expected")                  \
    X(INVALID_IMAGE_FORMAT_DESCRIPTOR, -39, "these channels do not go with this channel type")     \
    X(INVALID_IMAGE_SIZE, -40, "the image is larger than the device allows")                       \
    X(INVALID_SAMPLER, -41, "pass a live sampler")                                                 \
    X(INVALID_BINARY, -42, "the binary is for another device or driver; build from source")        \
    X(INVALID_BUILD_OPTIONS, -43, "check the compiler options")                                    \
    X(INVALID_PROGRAM, -44, "pass a live program")                                                 \
    X(INVALID_PROGRAM_EXECUTABLE, -45, "build the program for this device first")                  \
    X(INVALID_KERNEL_NAME, -46, "check the spelling, and that the function is marked kernel")      \
    X(INVALID_KERNEL_DEFINITION, -47, "the kernel's parameters differ between devices")            \
    X(INVALID_KERNEL, -48, "pass a live kernel")                                                   \
    X(INVALID_ARG_INDEX, -49, "the kernel has fewer parameters")                                   \
    X(INVALID_ARG_VALUE, -50, "the value is of the wrong kind for its parameter")                  \
    X(INVALID_ARG_SIZE, -51, "the value's size differs from its parameter's")                      \
    X(INVALID_KERNEL_ARGS, -52, "give every parameter a value")                                    \
    X(INVALID_WORK_DIMENSION, -53, "a launch has one to three dimensions")                         \
    X(INVALID_WORK_GROUP_SIZE, -54, "choose a smaller local size that divides the global size")    \
    X(INVALID_WORK_ITEM_SIZE, -55, "the local size is too large in one dimension")                 \
    X(INVALID_GLOBAL_OFFSET, -56, "the offset plus the global size is too large")                  \
    X(INVALID_EVENT_WAIT_LIST, -57, "wait only for live events")                                   \
    X(INVALID_EVENT, -58, "pass a live event")                                                     \
    X(INVALID_OPERATION, -59, "the device or the object's state does not allow this")              \
    X(INVALID_GL_OBJECT, -60, "sharing with OpenGL is not offered")                                \
    X(INVALID_BUFFER_SIZE, -61, "the array is larger than the device's largest allocation")        \
    X(INVALID_MIP_LEVEL, -62, "mipmaps are not offered")                                           \
    X(INVALID_GLOBAL_WORK_SIZE, -63, "the global size is too large; split the launch")             \
    X(INVALID_PROPERTY, -64, "a property is unknown or repeated")                                  \
    X(INVALID_IMAGE_DESCRIPTOR, -65, "check the image's type, sizes and pitches")                  \
    X(INVALID_COMPILER_OPTIONS, -66, "check the compiler options")                                 \
    X(INVALID_LINKER_OPTIONS, -67, "check the linker options")                                     \
    X(INVALID_DEVICE_PARTITION_COUNT, -68, "use the whole device")                                 \
    X(INVALID_PIPE_SIZE, -69, "pipes are not offered")                                             \
    X(INVALID_DEVICE_QUEUE, -70, "device queues are not offered")                                  \
    X(INVALID_SPEC_ID, -71, "the program has no such specialization constant")                     \
    X(MAX_SIZE_RESTRICTION_EXCEEDED, -72, "an argument is larger than the kernel allows")          \
    X(PLATFORM_NOT_FOUND_KHR, -1001,                                                               \
      "the driver's library did not load or found no device; check its vendor file, its "          \
      "libraries and the rights on its device nodes")                                              \
    X(NVIDIA_ILLEGAL_ACCESS, -9999, "NVIDIA's code for a kernel that went out of bounds")

#define OPENCL_ERROR_CONSTANT(name, value, hint) OPENCL_##name = (value),
enum { OPENCL_ERRORS(OPENCL_ERROR_CONSTANT) };
#undef OPENCL_ERROR_CONSTANT
