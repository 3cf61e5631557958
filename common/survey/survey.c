/* Compares the GPUs that the machine has with those that OpenCL offers, and names what is between
 * them. */
#include "survey.h"

#include "common/base/macros.h"
#include "nodes.h"

#include <stdlib.h>
#include <string.h>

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
            registered |= gpu_suits_driver(gpu, &survey->drivers[i]);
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

/* For a driver that loads and has its nodes, but offers nothing. */
static void judge_environment(struct judge *judge, const struct surveyed_driver *driver) {
    bool matters = true;
    for (size_t i = 0; i < judge->survey->count; i++)
        matters &= !judge->survey->drivers[i].devices.count;
    for (size_t i = 0; i < judge->missed_count; i++)
        matters |= gpu_suits_driver(&judge->missed[i], driver);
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
    bool has_gpu = gpus_are_offered(survey, NULL);
    struct judge judge = {.survey = survey,
                          .verdicts = verdicts,
                          .who = survey->of_daemon ? "the daemon" : "this process",
                          .bad = has_gpu ? STATE_NOTE : STATE_BROKEN};
    judge.missed_count = gpus_find_missed(survey, judge.missed);
    judge_vendor_files(&judge);
    for (size_t i = 0; i < survey->count; i++)
        judge_library(&judge, &survey->drivers[i]);
    bool nodes_open = true;
    for (size_t i = 0; i < judge.missed_count; i++)
        nodes_open &= nodes_judge(&judge, &judge.missed[i]);
    if (nodes_open)
        verdicts_add(verdicts, "device nodes", STATE_OK, "%s",
                     has_gpu || judge.missed_count
                         ? "the GPU's nodes can be opened"
                         : "none is needed: the machine shows no GPU from NVIDIA, AMD or Intel");
    for (size_t i = 0; i < survey->count && nodes_open; i++)
        if (loads(&survey->drivers[i]) && !survey->drivers[i].devices.count)
            judge_environment(&judge, &survey->drivers[i]);
}
