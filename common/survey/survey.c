/* Compares the GPUs that the machine has with those that OpenCL offers, and names what is between
 * them. */
#include "survey.h"

#include "common/base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PCI_DISPLAY_CLASS 0x03

static const struct maker {
    const char *name;
    unsigned long pci_vendor;
    const char *in_device_vendor[2];
    const char *in_library[3];
    const char *how_to_register;
} makers[] = {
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

/* What makes a driver that loads offer no device. */
static const struct {
    const char *in_library, *variable;
    const char *example; /* NULL: the variable hides devices */
} switches[] = {
    {"Rusticl", "RUSTICL_ENABLE", "radeonsi,iris"},
    {"amdocl", "ROC_ENABLE_PRE_VEGA", "1"},
    {"nvidia", "CUDA_VISIBLE_DEVICES", NULL},
    {"pocl", "POCL_DEVICES", NULL},
};

struct gpu {
    const struct maker *maker;
    char folder[PATH_MAX / 2]; /* in sysfs; "" if only its nodes show it */
};

struct judge {
    const struct survey *survey;
    struct verdicts *verdicts;
    const char *who;
    const char *bad;                     /* a fault is only a note while some GPU works */
    struct gpu missed[COUNT_OF(makers)]; /* one for each maker whose GPUs OpenCL does not offer */
    size_t missed_count;
};

static bool has_any(const char *text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count && words[i]; i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

static bool drives(const struct surveyed_driver *driver, const struct maker *maker) {
    return has_any(driver->library, maker->in_library, COUNT_OF(maker->in_library));
}

/* `maker` may be NULL for any. */
static bool offers_gpu(const struct survey *survey, const struct maker *maker) {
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

static void find_missed_gpus(struct judge *judge) {
    glob_t cards = {0};
    glob("/sys/bus/pci/devices/*", 0, NULL, &cards);
    for (const struct maker *maker = makers; maker < makers + COUNT_OF(makers); maker++) {
        if (offers_gpu(judge->survey, maker))
            continue;
        const char *folder = maker == NVIDIA && !access("/dev/nvidiactl", F_OK) ? "" : NULL;
        for (size_t i = cards.gl_pathc; i--;)
            if (read_number(cards.gl_pathv[i], "class") >> 16 == PCI_DISPLAY_CLASS &&
                read_number(cards.gl_pathv[i], "vendor") == maker->pci_vendor)
                folder = cards.gl_pathv[i];
        if (!folder)
            continue;
        struct gpu *gpu = &judge->missed[judge->missed_count++];
        gpu->maker = maker;
        snprintf(gpu->folder, sizeof gpu->folder, "%s", folder);
    }
    globfree(&cards);
}

static void judge_vendor_files(struct judge *judge) {
    static const char stage[] = "vendor files";
    const struct survey *survey = judge->survey;
    struct verdicts *verdicts = judge->verdicts;
    size_t before = verdicts->count;
    struct buffer origins = {0};
    for (const struct surveyed_driver *driver = survey->drivers;
         driver < survey->drivers + survey->count; driver++) {
        if (driver == survey->drivers || strcmp(driver->origin, driver[-1].origin) != 0)
            buffer_printf(&origins, "%s%s", origins.size ? ", " : "", driver->origin);
        if (*driver->library || !driver->fault.code)
            continue;
        verdicts_add(verdicts, stage, judge->bad, "%s cannot use %s: %s", judge->who,
                     driver->origin, driver->fault.text);
        verdicts_advise(verdicts, "a vendor file holds the name of a driver's library, and it and "
                                  "its folder must be readable by everyone (chmod a+rX)");
    }
    for (const struct gpu *gpu = judge->missed; gpu < judge->missed + judge->missed_count; gpu++) {
        bool registered = false;
        for (size_t i = 0; i < survey->count; i++)
            registered |= drives(&survey->drivers[i], gpu->maker);
        if (registered)
            continue;
        verdicts_add(verdicts, stage, judge->bad,
                     "the machine has an %s GPU, but no vendor file registers a driver for it",
                     gpu->maker->name);
        verdicts_advise(verdicts, "%s", gpu->maker->how_to_register);
    }
    if (verdicts->count == before && !survey->count) {
        verdicts_add(verdicts, stage, STATE_BROKEN,
                     "no vendor file registers an OpenCL driver (they are in /etc/OpenCL/vendors, "
                     "unless OCL_ICD_VENDORS%s says otherwise)",
                     survey->of_daemon ? " or the option `driver`" : "");
        verdicts_advise(verdicts,
                        "install the GPU's OpenCL driver, or pocl-opencl-icd for the CPU");
    } else if (verdicts->count == before) {
        verdicts_add(verdicts, stage, STATE_OK, "%s", buffer_text(&origins));
    }
    buffer_release(&origins);
}

static bool loads(const struct surveyed_driver *driver) {
    cls_status code = driver->fault.code;
    return *driver->library && (!code || code == CLS_E_DRIVER || code == CLS_E_NO_DEVICE);
}

static void judge_library(struct judge *judge, const struct surveyed_driver *driver) {
    static const char stage[] = "driver libraries";
    struct verdicts *verdicts = judge->verdicts;
    if (driver->devices.count) {
        verdicts_add(verdicts, stage, STATE_OK, "%s offers %s (%s)%s", driver->library,
                     driver->devices.items[0].name, driver->devices.items[0].type,
                     driver->devices.count > 1 ? " and more" : "");
    } else if (driver->fault.code == CLS_E_NOT_FOUND) {
        verdicts_add(verdicts, stage, judge->bad, "%s, named by %s, does not load: %s",
                     driver->library, driver->origin, driver->fault.text);
        verdicts_advise(verdicts,
                        "install the package with the library that is missing, or name its folder "
                        "in /etc/ld.so.conf.d and run ldconfig%s; if the driver was removed on "
                        "purpose, remove it from %s too",
                        judge->survey->of_daemon ? "; one outside /usr may need sandbox_read" : "",
                        driver->origin);
    } else if (*driver->library && !loads(driver)) {
        verdicts_add(verdicts, stage, judge->bad, "%s, named by %s, does not start: %s",
                     driver->library, driver->origin, driver->fault.text);
        verdicts_advise(verdicts, "reinstall the driver, or reboot if it "
                                  "was upgraded since the machine started");
    }
}

static void explain_missing_node(struct judge *judge, const char *node) {
    struct verdicts *verdicts = judge->verdicts;
    bool is_service = judge->survey->of_daemon && getenv("INVOCATION_ID"); /* systemd sets this */
    verdicts_add(verdicts, "device nodes", judge->bad,
                 "the GPU's kernel driver is loaded, but %s cannot see %s", judge->who, node);
    const char *hidden = is_service
                             ? "if the node exists, the unit hides it: set PrivateDevices=no "
                               "with `systemctl edit clserved`"
                             : "a container must be given the device (docker: --gpus all, or "
                               "--device /dev/dri)";
    const char *missing = "reboot so that the node is made";
    if (strstr(node, "nvidia"))
        missing =
            "it is made on demand, which a worker cannot do: run `nvidia-modprobe -c 255 -c 0` "
            "and `nvidia-modprobe -u -c 0`";
    verdicts_advise(verdicts, "%s; otherwise %s", hidden, missing);
}

static void explain_forbidden_node(struct judge *judge, const char *node) {
    struct stat file = {0};
    stat(node, &file);
    const struct group *group = getgrgid(file.st_gid);
    const struct passwd *account = getpwuid(geteuid());
    char group_name[64], user_name[64];
    snprintf(group_name, sizeof group_name, "%u", (unsigned)file.st_gid);
    snprintf(user_name, sizeof user_name, "%u", (unsigned)geteuid());
    const char *owners = group ? group->gr_name : group_name,
               *user = account ? account->pw_name : user_name;
    verdicts_add(judge->verdicts, "device nodes", judge->bad,
                 "%s (user %s) has no permission to open %s, which has mode %04o and group %s",
                 judge->who, user, node, (unsigned)file.st_mode & 0777, owners);
    if ((file.st_mode & 060) != 060 || !file.st_gid)
        verdicts_advise(judge->verdicts,
                        "give the node mode 0660 and a group such as render with a udev rule, and "
                        "put the user in that group");
    else if (judge->survey->of_daemon && getenv("INVOCATION_ID"))
        verdicts_advise(judge->verdicts,
                        "set SupplementaryGroups=%s with `systemctl edit clserved`", owners);
    else
        verdicts_advise(judge->verdicts, "run `sudo usermod -aG %s %s` and log in again", owners,
                        user);
}

/* Whether it opens. */
static bool judge_node(struct judge *judge, const char *node) {
    int fd = open(node, O_RDWR | O_CLOEXEC | O_NONBLOCK), problem = errno;
    if (fd >= 0) {
        close(fd);
    } else if (problem == ENOENT) {
        explain_missing_node(judge, node);
    } else if (problem == EACCES) {
        explain_forbidden_node(judge, node);
    } else {
        verdicts_add(judge->verdicts, "device nodes", judge->bad, "%s cannot open %s: %s",
                     judge->who, node, strerror(problem));
        verdicts_advise(judge->verdicts,
                        problem == EPERM
                            ? "a device policy forbids %s: allow it with DeviceAllow= in the unit, "
                              "or give it to the container"
                            : "the kernel driver refuses %s; `dmesg` will say why",
                        node);
    }
    return fd >= 0;
}

/* The node in /dev that goes with the first path to match. */
static bool judge_first_node(struct judge *judge, const char *pattern, const char *folder,
                             const char *usual) {
    char node[PATH_MAX];
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    snprintf(node, sizeof node, "%s/%s", folder,
             found.gl_pathc ? strrchr(found.gl_pathv[0], '/') + 1 : usual);
    globfree(&found);
    return judge_node(judge, node);
}

static bool judge_nodes(struct judge *judge, const struct gpu *gpu) {
    char path[PATH_MAX], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "%s/driver", gpu->folder);
    const char *module =
        readlink(path, target, sizeof target - 1) > 0 ? basename(target) : "no kernel driver";
    if (*gpu->folder && (!*target || !strcmp(module, "vfio-pci") || !strcmp(module, "nouveau"))) {
        verdicts_add(judge->verdicts, "device nodes", judge->bad, "the %s GPU at %s is run by %s",
                     gpu->maker->name, basename(gpu->folder), module);
        verdicts_advise(judge->verdicts,
                        "install %s's kernel driver and reboot; `dmesg` says why one fails to load",
                        gpu->maker->name);
        return false;
    }
    if (gpu->maker == NVIDIA)
        return judge_node(judge, "/dev/nvidiactl") &&
               judge_first_node(judge, "/dev/nvidia[0-9]*", "/dev", "nvidia0") &&
               judge_node(judge, "/dev/nvidia-uvm");
    snprintf(path, sizeof path, "%s/drm/renderD*", gpu->folder);
    return judge_first_node(judge, path, "/dev/dri", "renderD128") &&
           (strcmp(module, "amdgpu") != 0 || access("/dev/kfd", F_OK) ||
            judge_node(judge, "/dev/kfd"));
}

/* For a driver that loads and has its nodes, but offers nothing. */
static void judge_environment(struct judge *judge, const struct surveyed_driver *driver) {
    bool matters = true;
    for (size_t i = 0; i < judge->survey->count; i++)
        matters &= !judge->survey->drivers[i].devices.count;
    for (size_t i = 0; i < judge->missed_count; i++)
        matters |= drives(driver, judge->missed[i].maker);
    verdicts_add(judge->verdicts, "environment", matters ? judge->bad : STATE_NOTE,
                 "%s loads, but offers no device (%s)", driver->library, driver->fault.text);
    const char *where = judge->survey->of_daemon ? "add the option driver_env = " : "export ";
    verdicts_advise(judge->verdicts,
                    "if it has a device here, it may need an environment variable: %sNAME=VALUE%s",
                    where,
                    judge->survey->of_daemon
                        ? ". Run `clserve doctor` in a shell where OpenCL works to learn which"
                        : "");
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const char *variable = switches[i].variable;
        if (!strstr(driver->library, switches[i].in_library))
            continue;
        if (switches[i].example)
            verdicts_advise(judge->verdicts, "it may need an environment variable: %s%s=%s", where,
                            variable, switches[i].example);
        else if (getenv(variable))
            verdicts_advise(judge->verdicts, "%s=%s in the environment hides its devices: unset it",
                            variable, getenv(variable));
    }
}

void survey_judge(const struct survey *survey, struct verdicts *verdicts) {
    bool has_gpu = offers_gpu(survey, NULL);
    struct judge judge = {.survey = survey,
                          .verdicts = verdicts,
                          .who = survey->of_daemon ? "the daemon" : "this process",
                          .bad = has_gpu ? STATE_NOTE : STATE_BROKEN};
    find_missed_gpus(&judge);
    judge_vendor_files(&judge);
    for (size_t i = 0; i < survey->count; i++)
        judge_library(&judge, &survey->drivers[i]);
    bool nodes_open = true;
    for (size_t i = 0; i < judge.missed_count; i++)
        nodes_open &= judge_nodes(&judge, &judge.missed[i]);
    if (nodes_open)
        verdicts_add(verdicts, "device nodes", STATE_OK, "%s",
                     has_gpu || judge.missed_count
                         ? "the GPU's nodes can be opened"
                         : "none is needed: the machine shows no GPU from NVIDIA, AMD or Intel");
    for (size_t i = 0; i < survey->count && nodes_open; i++)
        if (loads(&survey->drivers[i]) && !survey->drivers[i].devices.count)
            judge_environment(&judge, &survey->drivers[i]);
}
