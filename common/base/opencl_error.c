/* Turns an OpenCL error code into its name and a hint. */
#include "opencl_error.h"

#include "error.h"
#include "macros.h"

static const struct {
    int value;
    const char *name, *hint;
} known[] = {
#define ROW(name, value, hint) {value, "CL_" #name, hint},
    OPENCL_ERRORS(ROW)
#undef ROW
};

cls_status error_from_opencl(struct error *error, const char *call, int opencl) {
    const char *name = "a vendor's own code";
    const char *hint = "look the number up in the driver's documentation";
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].value == opencl) {
            name = known[i].name;
            hint = known[i].hint;
        }
    }
    cls_status code = CLS_E_DRIVER;
    if (opencl == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE || opencl == OPENCL_OUT_OF_HOST_MEMORY)
        code = CLS_E_MEMORY;
    return error_set_opencl(error, code, opencl, "%s failed with %s (%d): %s", call, name, opencl,
                            hint);
}
