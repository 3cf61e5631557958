/* Finds the machine's GPUs on the PCI bus, without OpenCL. */
#include "gpus.h"

#include "common/base/macros.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PCI_DISPLAY_CLASS 0x03

static const struct maker makers[MAKER_COUNT] = {
    {"NVIDIA",
     0x10de,
     {"NVIDIA"},
     {"nvidia"},
     "install nvidia-opencl-icd (Debian) or libnvidia-compute-VERSION (Ubuntu); where the library "
     "is already there, as in a container, write the line libnvidia-opencl.so.1 to "
     "/etc/OpenCL/vendors/nvidia.icd"},
    {"AMD",
     0x1002,
     {"AMD", "Advanced Micro"},
     {"amdocl", "Rusticl", "MesaOpenCL"},
     "install ROCm's OpenCL runtime, or mesa-opencl-icd"},
    {"Intel", 0x8086, {"Intel"}, {"igdrcl", "Rusticl"}, "install intel-opencl-icd"},
};
#define NVIDIA (&makers[0])

static bool has_any(const char *text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count && words[i]; i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

bool gpu_is_nvidia(const struct gpu *gpu) {
    return gpu->maker == NVIDIA;
}

bool gpu_suits_driver(const struct gpu *gpu, const struct surveyed_driver *driver) {
    return has_any(driver->library, gpu->maker->in_library, COUNT_OF(gpu->maker->in_library));
}

bool gpus_are_offered(const struct survey *survey, const struct maker *maker) {
    for (size_t i = 0; i < survey->count; i++) {
        field_list_device devices = survey->drivers[i].devices;
        for (size_t j = 0; j < devices.count; j++)
            if (!strcmp(devices.items[j].type, "gpu") &&
                (!maker || has_any(devices.items[j].vendor, maker->in_device_vendor,
                                   COUNT_OF(maker->in_device_vendor))))
                return true;
    }
    return false;
}

static unsigned long read_number(const char *folder, const char *name) {
    char path[PATH_MAX];
    struct buffer text = {0};
    snprintf(path, sizeof path, "%s/%s", folder, name);
    buffer_read_file(&text, path, 64 * KIB);
    unsigned long number = strtoul(buffer_text(&text), NULL, 16);
    buffer_release(&text);
    return number;
}

size_t gpus_find_missed(const struct survey *survey, struct gpu missed[MAKER_COUNT]) {
    size_t count = 0;
    glob_t cards = {0};
    glob("/sys/bus/pci/devices/*", 0, NULL, &cards);
    for (const struct maker *maker = makers; maker < makers + COUNT_OF(makers); maker++) {
        if (gpus_are_offered(survey, maker))
            continue;
        const char *folder = maker == NVIDIA && !access("/dev/nvidiactl", F_OK) ? "" : NULL;
        for (size_t i = cards.gl_pathc; i--;)
            if (read_number(cards.gl_pathv[i], "class") >> 16 == PCI_DISPLAY_CLASS &&
                read_number(cards.gl_pathv[i], "vendor") == maker->pci_vendor)
                folder = cards.gl_pathv[i];
        if (!folder)
            continue;
        struct gpu *gpu = &missed[count++];
        gpu->maker = maker;
        snprintf(gpu->folder, sizeof gpu->folder, "%s", folder);
    }
    globfree(&cards);
    return count;
}
