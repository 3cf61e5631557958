/* The calls of features that are not offered, with the errors that OpenCL fixes for them. */
#include "absent.h"

#include "client/icd/base/icd.h"

/* These ignore all but their first argument and the place for an error code. Every argument is
 * passed as a pointer is. */
static cl_int refuse(void) {
    return CL_INVALID_OPERATION;
}

static cl_int refuse_for(void *object, enum kind kind, cl_int code) {
    return is_a(object, kind) ? code : object_invalid(kind);
}

static cl_int refuse_command(void *queue) {
    return refuse_for(queue, KIND_QUEUE, CL_INVALID_OPERATION);
}

static cl_int refuse_for_context(void *context) {
    return refuse_for(context, KIND_CONTEXT, CL_INVALID_OPERATION);
}

static cl_int refuse_for_program(void *program) {
    return refuse_for(program, KIND_PROGRAM, CL_INVALID_OPERATION);
}

static cl_int refuse_for_kernel(void *kernel) {
    return refuse_for(kernel, KIND_KERNEL, CL_INVALID_OPERATION);
}

static void *refuse_allocation(void) {
    return NULL;
}

static void *refuse_creation(void *context, void *b, void *c, void *d, void *e, cl_int *result) {
    return created(NULL, refuse_for_context(context), result);
}

static void *refuse_egl_event(void *context, void *b, void *c, cl_int *result) {
    return created(NULL, refuse_for_context(context), result);
}

static cl_int refuse_pipe(void) {
    return CL_INVALID_MEM_OBJECT;
}

/* No context is made from an OpenGL one, and so no object has an OpenGL one. */
static void *refuse_gl_3(void *a, void *b, cl_int *result) {
    return created(NULL, CL_INVALID_CONTEXT, result);
}

static void *refuse_gl_4(void *a, void *b, void *c, cl_int *result) {
    return refuse_gl_3(a, b, result);
}

static void *refuse_gl_6(void *a, void *b, void *c, void *d, void *e, cl_int *result) {
    return refuse_gl_3(a, b, result);
}

static cl_int refuse_gl_command(void *queue) {
    return refuse_for(queue, KIND_QUEUE, CL_INVALID_CONTEXT);
}

static cl_int refuse_gl_object(void *memory) {
    return refuse_for(memory, KIND_MEMORY, CL_INVALID_GL_OBJECT);
}

static void fill_slot(size_t offset, void (*function)(void)) {
    memcpy((char *)&dispatch + offset, &function, sizeof function);
}

#define REFUSE(name, function)                                                                     \
    fill_slot(offsetof(cl_icd_dispatch, name), (void (*)(void))(function))

void absent_fill_table(void) {
    for (size_t offset = 0; offset < sizeof dispatch; offset += sizeof(void *))
        fill_slot(offset, (void (*)(void))refuse);
    REFUSE(clSVMAlloc, refuse_allocation);
    REFUSE(clEnqueueSVMFree, refuse_command);
    REFUSE(clEnqueueSVMMemcpy, refuse_command);
    REFUSE(clEnqueueSVMMemFill, refuse_command);
    REFUSE(clEnqueueSVMMap, refuse_command);
    REFUSE(clEnqueueSVMUnmap, refuse_command);
    REFUSE(clEnqueueSVMMigrateMem, refuse_command);
    REFUSE(clSetKernelArgSVMPointer, refuse_for_kernel);
    REFUSE(clSetKernelExecInfo, refuse_for_kernel);
    REFUSE(clEnqueueNativeKernel, refuse_command);
    REFUSE(clSetCommandQueueProperty, refuse_command);
    REFUSE(clSetDefaultDeviceCommandQueue, refuse_for_context);
    REFUSE(clSetProgramReleaseCallback, refuse_for_program);
    REFUSE(clCreatePipe, refuse_creation);
    REFUSE(clGetPipeInfo, refuse_pipe);
    REFUSE(clCreateFromEGLImageKHR, refuse_creation);
    REFUSE(clCreateEventFromEGLSyncKHR, refuse_egl_event);
    REFUSE(clCreateEventFromGLsyncKHR, refuse_gl_3);
    REFUSE(clCreateFromGLBuffer, refuse_gl_4);
    REFUSE(clCreateFromGLRenderbuffer, refuse_gl_4);
    REFUSE(clCreateFromGLTexture, refuse_gl_6);
    REFUSE(clCreateFromGLTexture2D, refuse_gl_6);
    REFUSE(clCreateFromGLTexture3D, refuse_gl_6);
    REFUSE(clEnqueueAcquireGLObjects, refuse_gl_command);
    REFUSE(clEnqueueReleaseGLObjects, refuse_gl_command);
    REFUSE(clGetGLObjectInfo, refuse_gl_object);
    REFUSE(clGetGLTextureInfo, refuse_gl_object);
}
