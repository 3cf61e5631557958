/* Opens the platform and describes its devices. */
#include "platform.h"

#include "common/base/allocate.h"
#include "common/base/opencl_error.h"
#include "common/survey/survey.h"

#include <dlfcn.h>
#include <inttypes.h>

static const char *device_text(cl_device_id device, cl_device_info what) {
    size_t size = 0;
    clGetDeviceInfo(device, what, 0, NULL, &size);
    char *text = allocate(size + 1);
    clGetDeviceInfo(device, what, size, text, NULL);
    return text;
}

/* Narrower answers fill the low bytes. */
static uint64_t device_number(cl_device_id device, cl_device_info what) {
    uint64_t value = 0;
    clGetDeviceInfo(device, what, sizeof value, &value, NULL);
    return value;
}

static void describe(struct device *device) {
    cl_device_id id = device->id;
    cl_device_type type = device_number(id, CL_DEVICE_TYPE);
    struct msg_device *about = &device->about;
    about->name = device_text(id, CL_DEVICE_NAME);
    if (type & CL_DEVICE_TYPE_CPU)
        about->type = "cpu";
    else if (type & CL_DEVICE_TYPE_GPU)
        about->type = "gpu";
    else
        about->type = "accelerator";
    about->vendor = device_text(id, CL_DEVICE_VENDOR);
    about->version = device_text(id, CL_DEVICE_VERSION);
    about->driver = device_text(id, CL_DRIVER_VERSION);
    about->extensions = device_text(id, CL_DEVICE_EXTENSIONS);
    about->compute_units = device_number(id, CL_DEVICE_MAX_COMPUTE_UNITS);
    about->memory = device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    about->max_allocation = device_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    about->local_memory = device_number(id, CL_DEVICE_LOCAL_MEM_SIZE);
    about->max_group_size = device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    size_t sizes[16] = {0};
    clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sizes, sizes, NULL);
    for (size_t i = 0; i < 3; i++)
        device->max_local_size[i] = sizes[i];
    about->max_local_size = (struct uints){device->max_local_size, 3};
    device->max_constant_size = device_number(id, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE);
}

/* NVIDIA's loader adds every registered driver to the one that it is told to load. If that one
 * fails, the loader's first platform is another vendor's, so the driver itself is asked. */
static cl_int ask_driver(const char *library, cl_platform_id *platform, cl_uint *count) {
    void *driver = dlopen(library, RTLD_LAZY), *(*find)(const char *) = NULL;
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = NULL;
    if (driver)
        *(void **)&find = dlsym(driver, "clGetExtensionFunctionAddress");
    if (find)
        *(void **)&list = find("clIcdGetPlatformIDsKHR");
    return list ? list(1, platform, count) : OPENCL_PLATFORM_NOT_FOUND_KHR;
}

cls_status platform_open(struct platform *platform, const struct msg_setup *setup,
                         struct error *error) {
    cl_uint count = 0;
    cl_int result = clGetPlatformIDs(0, NULL, &count);
    if (!result)
        result = ask_driver(getenv("OCL_ICD_VENDORS"), &platform->id, &count);
    if (result || !count) {
        error_from_opencl(error, "clGetPlatformIDs",
                          result ? result : OPENCL_PLATFORM_NOT_FOUND_KHR);
        survey_explain_library(getenv("OCL_ICD_VENDORS"), error);
        return error->code;
    }
    cl_device_id ids[MAX_PLATFORM_DEVICES];
    result = clGetDeviceIDs(platform->id, CL_DEVICE_TYPE_ALL, MAX_PLATFORM_DEVICES, ids, &count);
    if (result || !count)
        return error_from_opencl(error, "clGetDeviceIDs", result ? result : CL_DEVICE_NOT_FOUND);

    static char name[256];
    clGetPlatformInfo(platform->id, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    platform->count = count < MAX_PLATFORM_DEVICES ? count : MAX_PLATFORM_DEVICES;
    for (size_t i = 0; i < platform->count; i++) {
        struct device *device = &platform->devices[i];
        device->id = ids[i];
        device->place = i;
        device->about.index = setup->first_index + i;
        device->about.platform = name;
        device->about.platform_index = setup->platform_index;
        describe(device);
    }
    return CLS_OK;
}

const struct device *platform_find(const struct platform *platform, uint64_t index,
                                   struct error *error) {
    for (size_t i = 0; i < platform->count; i++)
        if (platform->devices[i].about.index == index)
            return &platform->devices[i];
    error_format(error, CLS_E_NO_DEVICE, CL_INVALID_DEVICE,
                 "device %" PRIu64 " is not on this session's platform, %s; open another session",
                 index, platform->devices[0].about.platform);
    return NULL;
}
