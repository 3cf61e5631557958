/* Tries the machine's OpenCL drivers in child processes. The client is built without OpenCL, so the
 * loader is opened by name and its few calls are declared here. */
#include "direct.h"

#include "common/base/opencl_error.h"
#include "protocol/wire/bounds.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANSWER_FD 3
#define DRIVER_SECONDS 20
#define MAX_DIRECT_DEVICES 64

enum {
    PLATFORM_NAME = 0x902,
    DEVICE_TYPE = 0x1000,
    DEVICE_COMPUTE_UNITS = 0x1002,
    DEVICE_MAX_GROUP_SIZE = 0x1004,
    DEVICE_MAX_ALLOCATION = 0x1010,
    DEVICE_MEMORY = 0x101f,
    DEVICE_LOCAL_MEMORY = 0x1023,
    DEVICE_NAME = 0x102b,
    DEVICE_VENDOR = 0x102c,
    DRIVER_VERSION = 0x102d,
    DEVICE_VERSION = 0x102f,
    DEVICE_EXTENSIONS = 0x1030
};
enum { TYPE_CPU = 2, TYPE_GPU = 4 };

typedef int info_call(void *object, unsigned name, size_t room, void *value, size_t *size);

/* The text lasts as long as this short-lived process. */
static const char *ask_text(info_call *ask, void *object, unsigned name) {
    size_t size = 0;
    char *text = ask(object, name, 0, NULL, &size) ? NULL : calloc(1, size + 1);
    if (text)
        ask(object, name, size, text, NULL);
    return text ? text : "";
}

static uint64_t ask_number(info_call *ask, void *object, unsigned name) {
    uint64_t value = 0; /* narrower answers fill the low bytes */
    ask(object, name, sizeof value, &value, NULL);
    return value;
}

static const char *type_name(uint64_t type) {
    if (type & TYPE_GPU)
        return "gpu";
    return type & TYPE_CPU ? "cpu" : "accelerator";
}

static struct msg_device describe(void *loader, void *platform, void *device) {
    info_call *ask = dlsym(loader, "clGetDeviceInfo");
    return (struct msg_device){
        .name = ask_text(ask, device, DEVICE_NAME),
        .type = type_name(ask_number(ask, device, DEVICE_TYPE)),
        .vendor = ask_text(ask, device, DEVICE_VENDOR),
        .platform = ask_text(dlsym(loader, "clGetPlatformInfo"), platform, PLATFORM_NAME),
        .version = ask_text(ask, device, DEVICE_VERSION),
        .driver = ask_text(ask, device, DRIVER_VERSION),
        .extensions = ask_text(ask, device, DEVICE_EXTENSIONS),
        .compute_units = ask_number(ask, device, DEVICE_COMPUTE_UNITS),
        .max_group_size = ask_number(ask, device, DEVICE_MAX_GROUP_SIZE),
        .memory = ask_number(ask, device, DEVICE_MEMORY),
        .max_allocation = ask_number(ask, device, DEVICE_MAX_ALLOCATION),
        .local_memory = ask_number(ask, device, DEVICE_LOCAL_MEMORY)};
}

static cls_status list_devices(struct buffer *answer, struct error *error) {
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW), *platform, *ids[MAX_DIRECT_DEVICES];
    if (!loader)
        return error_set(error, CLS_E_NOT_FOUND, "%s (it is in ocl-icd-libopencl1)", dlerror());
    int (*get_platforms)(unsigned, void **, unsigned *) = dlsym(loader, "clGetPlatformIDs");
    int (*get_devices)(void *, uint64_t, unsigned, void **, unsigned *) =
        dlsym(loader, "clGetDeviceIDs");
    unsigned count = 0;
    int result = get_platforms(1, &platform, &count);
    if (result || !count) {
        error_from_opencl(error, "clGetPlatformIDs",
                          result ? result : OPENCL_PLATFORM_NOT_FOUND_KHR);
        survey_explain_library(getenv("OCL_ICD_VENDORS"), error);
        return error->code;
    }
    if ((result = get_devices(platform, UINT32_MAX, COUNT_OF(ids), ids, &count)) || !count)
        return error_from_opencl(error, "clGetDeviceIDs",
                                 result ? result : OPENCL_DEVICE_NOT_FOUND);
    struct msg_device devices[COUNT_OF(ids)];
    count = LESSER(count, COUNT_OF(ids));
    for (unsigned i = 0; i < count; i++)
        devices[i] = describe(loader, platform, ids[i]);
    message_encode(answer, OP_device_list, 0, &(struct msg_device_list){{devices, count}}, false);
    return CLS_OK;
}

int direct_main(void) {
    struct buffer answer = {0};
    struct error error;
    alarm(DRIVER_SECONDS);
    if (list_devices(&answer, &error)) {
        struct msg_error refusal = error_to_message(&error, false);
        message_encode(&answer, OP_error, 0, &refusal, false);
    }
    /* Drivers' exit handlers are slow, and some hang. */
    _exit(write(ANSWER_FD, answer.data, answer.size) != (ssize_t)answer.size);
}

/* Returns 0 or an errno value. */
static int run_child(char **environment, struct buffer *answer, int *status) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], ANSWER_FD);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    int problem =
        posix_spawn(&child, "/proc/self/exe", &actions, NULL,
                    (char *[]){"clserve", "doctor", "--" DIRECT_OPTION, NULL}, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char bytes[4096];
    for (ssize_t got; !problem && (got = read(ends[0], bytes, sizeof bytes)) > 0;)
        buffer_append(answer, bytes, (size_t)got);
    close(ends[0]);
    return problem || waitpid(child, status, 0) == child ? problem : errno;
}

static struct kept_message *read_answer(const struct buffer *answer, struct error *fault) {
    struct message message;
    struct kept_message *devices = NULL;
    struct bytes frame = {answer->data + FRAME_HEADER_BYTES, answer->size - FRAME_HEADER_BYTES};
    msgpack_zone *zone = msgpack_zone_new(4 * KIB);
    if (zone && !message_decode(frame, zone, &message, fault)) {
        if (message.op == OP_error)
            error_from_message(fault, &message.as.error);
        else if (message.op == OP_device_list)
            devices = message_keep(&message);
    }
    msgpack_zone_free(zone);
    return devices;
}

static bool is_basic(const char *setting) {
    static const char *const basics[] = {"HOME=", "PATH=", "TMPDIR=", "XDG_CACHE_HOME="};
    for (size_t i = 0; i < COUNT_OF(basics); i++)
        if (!strncmp(setting, basics[i], strlen(basics[i])))
            return true;
    return false;
}

static size_t variable_count(void) {
    size_t count = 0;
    while (environ[count])
        count++;
    return count;
}

/* Tries the driver with the first `variables` of the environment, and those that a worker has of
 * its own. Gives its `device_list`; NULL sets `fault`. */
static struct kept_message *try_driver(const char *library, size_t variables, struct error *fault) {
    char vendors[PATH_MAX + 32], names[PATH_MAX + 32];
    snprintf(vendors, sizeof vendors, "OCL_ICD_VENDORS=%s", library);
    snprintf(names, sizeof names, "OCL_ICD_FILENAMES=%s", library);
    char **environment = calloc(variable_count() + 4, sizeof *environment), **end = environment;
    struct buffer answer = {0};
    int status = 0, problem = ENOMEM;
    if (environment) {
        *end++ = vendors;
        *end++ = names;
        *end++ = "CLSERVE_WORKER=1"; /* keeps clserve's own ICD out of it */
        for (size_t i = 0; environ[i]; i++)
            if (i < variables || is_basic(environ[i]))
                *end++ = environ[i];
        problem = run_child(environment, &answer, &status);
    }
    struct kept_message *devices = NULL;
    if (problem)
        error_format(fault, CLS_E_SYSTEM, 0, "it cannot be tried: %s", strerror(problem));
    else if (answer.size > FRAME_HEADER_BYTES)
        devices = read_answer(&answer, fault);
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        error_format(fault, CLS_E_TIMEOUT, 0, "it did not answer in %d s", DRIVER_SECONDS);
    else
        error_format(fault, CLS_E_CRASHED, 0, "it crashed");
    buffer_release(&answer);
    free(environment);
    return devices;
}

void direct_survey(struct direct *direct) {
    survey_find_drivers(&direct->survey, (struct strs){0});
    direct_try_drivers(direct);
}

void direct_try_drivers(struct direct *direct) {
    for (size_t i = 0; i < direct->survey.count; i++) {
        struct surveyed_driver *driver = &direct->survey.drivers[i];
        if (!driver->fault.code &&
            (direct->answers[i] = try_driver(driver->library, SIZE_MAX, &driver->fault)))
            driver->devices = direct->answers[i]->message.as.device_list.devices;
    }
}

void direct_judge(const struct direct *direct, struct verdicts *verdicts) {
    survey_judge(&direct->survey, verdicts);
}

static bool works_with(const char *library, size_t variables) {
    struct error ignored;
    struct kept_message *devices = try_driver(library, variables, &ignored);
    bool works = devices;
    message_destroy(devices);
    return works;
}

/* Bisects for the shortest start of the environment that is enough. */
const char *direct_needed_variable(const char *library) {
    size_t too_few = 0, enough = variable_count();
    if (!enough || works_with(library, 0))
        return NULL;
    while (enough - too_few > 1) {
        size_t middle = (too_few + enough) / 2;
        *(works_with(library, middle) ? &enough : &too_few) = middle;
    }
    return environ[enough - 1];
}

void direct_release(struct direct *direct) {
    for (size_t i = 0; i < direct->survey.count; i++)
        message_destroy(direct->answers[i]);
    survey_release(&direct->survey);
}
