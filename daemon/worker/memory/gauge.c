/* Reads a GPU's free memory through NVIDIA's management library. */
#include "gauge.h"

#include <dlfcn.h>
#include <stdio.h>

#define DEVICE_UUID 0x106a /* of cl_khr_device_uuid */

struct nvml_memory {
    unsigned long long total, free, used;
};

/* Each returns 0 on success. */
static struct {
    int (*init)(void);
    int (*find_device)(const char *uuid, void **device);
    int (*read_memory)(void *device, struct nvml_memory *memory);
    bool was_tried, is_open;
} nvml;

static bool open_nvml(void) {
    void *library = nvml.was_tried ? NULL : dlopen("libnvidia-ml.so.1", RTLD_NOW);
    nvml.was_tried = true;
    if (library) {
        *(void **)&nvml.init = dlsym(library, "nvmlInit_v2");
        *(void **)&nvml.find_device = dlsym(library, "nvmlDeviceGetHandleByUUID");
        *(void **)&nvml.read_memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
        nvml.is_open = nvml.init && nvml.find_device && nvml.read_memory && !nvml.init();
    }
    return nvml.is_open;
}

bool gauge_free_memory(const struct device *device, uint64_t *bytes) {
    unsigned char uuid[16];
    char name[48] = "GPU", *end = name + strlen(name);
    if (clGetDeviceInfo(device->id, DEVICE_UUID, sizeof uuid, uuid, NULL) || !open_nvml())
        return false;
    for (size_t i = 0; i < sizeof uuid; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        end += snprintf(end, 4, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
    void *handle;
    struct nvml_memory memory;
    if (nvml.find_device(name, &handle) || nvml.read_memory(handle, &memory))
        return false;
    *bytes = memory.free;
    return true;
}
