/* OpenCL has a query for the size of such variables. But NVIDIA's driver and PoCL 3 build them and
 * report none, and Intel's counts constants and strings too. */
#include "variables.h"

#include "common/base/allocate.h"
#include "common/base/text.h"
#include "daemon/worker/core/context.h"

#include <string.h>

/* As in `.visible .global .align 4 .u32 counter;`, and not a parameter that points there or
 * a sampler. */
static bool declares_variable(char *line) {
    bool is_global = false, is_reference = false;
    char *rest, *word = strtok_r(line, " \t", &rest);
    for (; word && strchr(".0123456789", *word); word = strtok_r(NULL, " \t", &rest)) {
        is_global |= !strcmp(word, ".global");
        is_reference |= !strcmp(word, ".ptr") || strstr(word, "ref");
    }
    if (!is_global || is_reference || !word)
        return false;
    bool is_compilers_own = text_starts_with(word, "_$_str") || text_starts_with(word, "$str") ||
                            text_starts_with(word, "__cudart_") ||
                            text_starts_with(word, "__internal_");
    return !is_compilers_own;
}

bool ptx_has_variables(char *ptx) {
    for (char *rest, *line = strtok_r(ptx, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (declares_variable(line))
            return true;
    return false;
}

static bool binaries_have_variables(const struct program *program) {
    size_t sizes[MAX_PLATFORM_DEVICES] = {0}, listed = 0;
    char *binaries[MAX_PLATFORM_DEVICES] = {0};
    clGetProgramInfo(program->handle, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &listed);
    size_t count = listed / sizeof *sizes;
    for (size_t i = 0; i < count; i++)
        binaries[i] = allocate(sizes[i] + 1);
    clGetProgramInfo(program->handle, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries,
                     NULL);
    bool has_any = false;
    for (size_t i = 0; i < count; i++) {
        has_any |= ptx_has_variables(binaries[i]);
        free(binaries[i]);
    }
    return has_any;
}

enum language language_of(const struct msg_program *request) {
    const char *options = request->options;
    if (strcasestr(options, "-cl-std=CL2") || strcasestr(options, "-cl-std=CLC++"))
        return LANGUAGE_2;
    bool is_source = !request->binary.size && !request->il.size;
    return is_source && !strcasestr(options, "-cl-std=CL3") ? LANGUAGE_1 : LANGUAGE_OTHER;
}

bool program_has_variables(const struct program *program, uint64_t reported) {
    const struct msg_device *device = &program->object.context->devices[0]->about;
    if (text_starts_with(device->platform, "NVIDIA"))
        return binaries_have_variables(program);
    /* OpenCL C 1 has none, but later PoCLs do not take that as their default. */
    if (strcmp(device->platform, "Portable Computing Language") != 0)
        return reported && program->languages != LANGUAGE_1;
    return text_starts_with(device->driver, "3.") ? program->languages & LANGUAGE_2 : reported;
}
