/* Opens the platform and describes its devices. */
#include "platform.h"

#include "common/base/allocate.h"
#include "common/base/opencl_error.h"
#include "common/base/text.h"
#include "common/survey/survey.h"
#include "daemon/common/sandbox.h"
#include "protocol/wire/facts.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Queries from after OpenCL 1.2. */
#define PLATFORM_EXTENSIONS_WITH_VERSION 0x0907
#define DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT 0x1065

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
    device->non_uniform = version_number(about->version) / 10 == 2 ||
                          device_number(id, DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT) ||
                          strstr(about->extensions, "cl_arm_non_uniform_work_group_size");
    /* clFinish need not report a failed command, and PoCL 7's does not when it cannot link a
     * kernel. NVIDIA's does, and PoCL 3 aborts, so those two are spared the cost of events. */
    bool is_pocl_3 = !strcmp(about->platform, "Portable Computing Language") &&
                     text_starts_with(about->driver, "3.");
    device->fails_quietly = !is_pocl_3 && !text_starts_with(about->platform, "NVIDIA");
}

static void add_fact(struct buffer *facts, uint64_t key, void *value, size_t size) {
    buffer_append(facts, &(struct msg_fact){key, {value, size}}, sizeof(struct msg_fact));
}

static void add_device_fact(struct buffer *facts, cl_device_id device, cl_device_info query) {
    size_t size = 0;
    bool is_handle = query == CL_DEVICE_PLATFORM || query == CL_DEVICE_PARENT_DEVICE;
    if (is_handle || clGetDeviceInfo(device, query, 0, NULL, &size))
        return;
    void *value = allocate(size);
    clGetDeviceInfo(device, query, size, value, NULL);
    if (!device_query_lists_texts(query)) {
        add_fact(facts, query, value, size);
        return;
    }
    const char **texts = value;
    struct buffer joined = {0};
    for (size_t i = 0; i < size / sizeof *texts; i++)
        buffer_append(&joined, texts[i], strlen(texts[i]) + 1);
    add_fact(facts, query, joined.data, joined.failed ? 0 : joined.size);
    free(value);
}

static void add_platform_fact(struct buffer *facts, cl_platform_id id, cl_platform_info query) {
    size_t size = 0;
    if (clGetPlatformInfo(id, query, 0, NULL, &size))
        return;
    void *value = allocate(size);
    clGetPlatformInfo(id, query, size, value, NULL);
    add_fact(facts, query, value, size);
}

field_list_fact platform_ask(const struct platform *platform, const struct device *device,
                             cl_device_info query) {
    struct buffer facts = {0};
    if (query) {
        add_device_fact(&facts, device->id, query);
    } else {
        for (query = CL_PLATFORM_PROFILE; query <= PLATFORM_EXTENSIONS_WITH_VERSION; query++)
            add_platform_fact(&facts, platform->id, query);
        for (query = CL_DEVICE_TYPE; query <= LAST_LASTING_QUERY; query++)
            if (device_query_is_lasting(query))
                add_device_fact(&facts, device->id, query);
    }
    if (facts.failed)
        allocated(NULL);
    return (field_list_fact){(const void *)facts.data, facts.size / sizeof(struct msg_fact)};
}

static void *extension_call(const struct platform *platform, const char *extension,
                            const char *name) {
    for (size_t i = 0; i < platform->count; i++)
        if (strstr(platform->devices[i].about.extensions, extension))
            return clGetExtensionFunctionAddressForPlatform(platform->id, name);
    return NULL;
}

/* A driver from before OpenCL 2.1 has no place for these calls in its dispatch table, and offers
 * some as extensions. */
static void find_later_calls(struct platform *platform) {
    struct later_calls *calls = &platform->calls;
    char text[512] = "";
    clGetPlatformInfo(platform->id, CL_PLATFORM_VERSION, sizeof text - 1, text, NULL);
    unsigned version = version_number(text);
    if (version < 21) {
        *(void **)&calls->create_with_il =
            extension_call(platform, "cl_khr_il_program", "clCreateProgramWithILKHR");
        *(void **)&calls->ask_sub_groups =
            extension_call(platform, "_subgroups", "clGetKernelSubGroupInfoKHR");
        return;
    }
    *(void **)&calls->create_with_il = dlsym(RTLD_DEFAULT, "clCreateProgramWithIL");
    *(void **)&calls->ask_sub_groups = dlsym(RTLD_DEFAULT, "clGetKernelSubGroupInfo");
    *(void **)&calls->read_timers = dlsym(RTLD_DEFAULT, "clGetDeviceAndHostTimer");
    if (version >= 22)
        *(void **)&calls->specialize = dlsym(RTLD_DEFAULT, "clSetProgramSpecializationConstant");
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

/* A driver in a folder that only root may enter is loaded through a descriptor from before. */
cls_status platform_confine(const struct msg_confinement *policy, struct error *error) {
    if (!policy)
        return CLS_OK;
    const char *library = getenv("OCL_ICD_VENDORS");
    int fd = library && *library == '/' ? open(library, O_PATH | O_CLOEXEC) : -1;
    if (sandbox_enter(policy, error))
        return error->code;
    if (fd >= 0 && access(library, F_OK)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        setenv("OCL_ICD_VENDORS", path, 1);
        setenv("OCL_ICD_FILENAMES", path, 1);
    } else if (fd >= 0) {
        close(fd);
    }
    return CLS_OK;
}

static void put_file_version(struct buffer *out, const char *path) {
    struct stat file;
    if (path && !stat(path, &file))
        buffer_printf(out, "%jd %jd.%ld\n", (intmax_t)file.st_size, (intmax_t)file.st_mtim.tv_sec,
                      file.st_mtim.tv_nsec);
}

/* Drivers take build options from the environment, and a patched one may keep its version. */
static void identify_compiler(struct platform *platform) {
    struct buffer facts = {0};
    char version[512] = "";
    Dl_info driver = {0};
    clGetPlatformInfo(platform->id, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    buffer_printf(&facts, "%s\n%s\n", CLSERVE_VERSION, version);
    put_file_version(&facts, "/proc/self/exe");
    void *const *dispatch_table = *(void *const *const *)(const void *)platform->id;
    dladdr(dispatch_table[1], &driver);
    put_file_version(&facts, driver.dli_fname);
    for (size_t i = 0; i < platform->count; i++) {
        const struct msg_device *about = &platform->devices[i].about;
        buffer_printf(&facts, "%" PRIu64 " %s\n%s\n%s\n%s\n%" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                      about->index, about->name, about->version, about->driver, about->extensions,
                      about->compute_units, about->max_group_size, about->local_memory);
    }
    for (char **setting = environ; *setting; setting++)
        buffer_append(&facts, *setting, strlen(*setting) + 1);
    platform->compiler = digest_of(allocated(facts.failed ? NULL : facts.data), facts.size);
    buffer_release(&facts);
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
    /* A device that has appeared since the probe has no index yet. */
    if (!setup->probe && platform->count > setup->indexes.count)
        platform->count = setup->indexes.count;
    for (size_t i = 0; i < platform->count; i++) {
        struct device *device = &platform->devices[i];
        device->id = ids[i];
        device->place = i;
        device->about.index = setup->probe ? i : setup->indexes.items[i];
        device->about.platform = name;
        device->about.platform_index = setup->platform_index;
        describe(device);
        if (setup->probe)
            device->about.facts = platform_ask(platform, device, 0);
    }
    find_later_calls(platform);
    identify_compiler(platform);
    return CLS_OK;
}

void platform_open_without_driver(struct platform *platform, const struct msg_setup *setup) {
    platform->count = LESSER(setup->indexes.count, MAX_PLATFORM_DEVICES);
    for (size_t i = 0; i < platform->count; i++)
        platform->devices[i] = (struct device){
            .place = i,
            .about = {.index = setup->indexes.items[i], .name = "", .type = "cpu", .platform = ""}};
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
