/* Edits a program's PTX, and builds it again. */
#include "hopper.h"

#include "common/base/allocate.h"

#include <string.h>

#define HIDDEN "//sm_90a "
#define TARGET ".target sm_90"

/* The caller frees it. The program is built for one of its context's devices, so the binaries for
 * the others are empty. */
static char *read_ptx(cl_program program) {
    cl_uint count = 0;
    clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL);
    size_t *sizes = allocate(count * sizeof *sizes + 1);
    char **binaries = allocate(count * sizeof *binaries + 1), *ptx = NULL;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL);
    for (cl_uint i = 0; i < count && !ptx; i++)
        if (sizes[i])
            ptx = binaries[i] = allocate(sizes[i] + 1);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL);
    free(sizes);
    free(binaries);
    return ptx;
}

/* False if the text is not what NVIDIA's compiler is known to write. */
static bool edit_ptx(char *ptx, unsigned resident, struct buffer *edited) {
    char *target = strstr(ptx, TARGET), *entry = target ? strstr(target, ".entry") : NULL;
    char *body = entry ? strstr(entry, "\n{") : NULL;
    if (!body || !strstr(body, HIDDEN))
        return false;
    for (char *line = body; (line = strstr(line, HIDDEN));)
        memset(line, ' ', strlen(HIDDEN));
    char *after_target = target + strlen(TARGET);
    buffer_printf(edited, "%.*sa%.*s\n.minnctapersm %u%s", (int)(after_target - ptx), ptx,
                  (int)(body - after_target), after_target, resident, body);
    return !edited->failed;
}

static char *compile_to_ptx(const struct engine *engine, const char *text) {
    cl_program program = clCreateProgramWithSource(engine->context, 1, &text, NULL, NULL);
    if (!program)
        return NULL;
    bool compiles = !clBuildProgram(program, 1, &engine->device, "-w", NULL, NULL);
    char *ptx = compiles ? read_ptx(program) : NULL;
    clReleaseProgram(program);
    return ptx;
}

cl_program hopper_build(const struct engine *engine, const char *text, unsigned resident) {
    char *ptx = compile_to_ptx(engine, text);
    struct buffer edited = {0};
    cl_program rebuilt = NULL;
    if (ptx && edit_ptx(ptx, resident, &edited)) {
        const unsigned char *binary = (const unsigned char *)buffer_text(&edited);
        rebuilt = clCreateProgramWithBinary(engine->context, 1, &engine->device, &edited.size,
                                            &binary, NULL, NULL);
    }
    if (rebuilt && clBuildProgram(rebuilt, 1, &engine->device, "", NULL, NULL)) {
        clReleaseProgram(rebuilt);
        rebuilt = NULL;
    }
    free(ptx);
    buffer_release(&edited);
    return rebuilt;
}
