/* Finds the daemon's devices, and opens sessions on them. */
#include "platform.h"

#include "common/base/text.h"
#include "offer.h"

#include <stdio.h>
#include <strings.h>

#define MAX_PLATFORMS 16
/* Registered for the whole system, the ICD delays every OpenCL program's start by at most this. */
#define UNASKED_SECONDS 2

static cl_platform_id platforms[MAX_PLATFORMS];
static cl_uint platform_count;
static cls_devices *daemon_devices;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void complain(void) {
    char text[sizeof thread_error()->text];
    snprintf(text, sizeof text, "%s", thread_error()->text);
    text_clean(text, strlen(text), true);
    fprintf(stderr, "clserve: %s\n", text);
}

static cl_device_type type_of(const cls_device *about) {
    if (!strcmp(about->type, "cpu"))
        return CL_DEVICE_TYPE_CPU;
    return strcmp(about->type, "gpu") ? CL_DEVICE_TYPE_ACCELERATOR : CL_DEVICE_TYPE_GPU;
}

static void add_device(const cls_device *about) {
    cl_uint i = 0;
    while (i < platform_count &&
           platforms[i]->devices[0]->about->platform_index != about->platform_index)
        i++;
    if (i == MAX_PLATFORMS || (i < platform_count && platforms[i]->device_count == MAX_DEVICES))
        return;
    cl_device_id device = object_create(KIND_DEVICE, sizeof *device, NULL);
    if (device && i == platform_count &&
        (platforms[i] = object_create(KIND_PLATFORM, sizeof *platforms[i], NULL)))
        pthread_mutex_init(&platforms[platform_count++]->lock, NULL);
    if (!device || !platforms[i]) {
        free(device);
        return;
    }
    device->platform = platforms[i];
    device->about = about;
    device->facts =
        daemon_devices->list->message.as.device_list.devices.items[about - daemon_devices->items]
            .facts;
    const struct bytes *type = facts_find(device->facts, CL_DEVICE_TYPE);
    device->type = type_of(about);
    if (type && type->size == sizeof device->type)
        memcpy(&device->type, type->data, type->size);
    platforms[i]->devices[platforms[i]->device_count++] = device;
}

/* Another thread may have held these locks. */
static void after_fork(void) {
    objects_unlock();
    for (cl_uint i = 0; i < platform_count; i++)
        pthread_mutex_init(&platforms[i]->lock, NULL);
}

/* Programs choose for themselves, so a user's choice of device must hide the others. */
static void discover(void) {
    const char *wanted = setting("CLSERVE_DEVICE");
    bool asked = setting("CLSERVE_URL");
    if (setting("CLSERVE_WORKER"))
        return;
    if (cls_devices_list(CLS_OPTIONS(cls_connect_options, .timeout = asked ? 0 : UNASKED_SECONDS),
                         &daemon_devices)) {
        if (asked)
            complain();
        return;
    }
    const cls_device *chosen = cls_devices_chosen(daemon_devices), *about;
    add_device(chosen);
    for (size_t i = 0; (about = cls_devices_get(daemon_devices, i)); i++)
        if (about != chosen && (!wanted || !strcasecmp(wanted, about->type)))
            add_device(about);
    pthread_atfork(NULL, NULL, after_fork);
}

cl_int icd_GetPlatformIDs(cl_uint room, cl_platform_id *found, cl_uint *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (found ? !room : !count)
        return CL_INVALID_VALUE;
    pthread_once(&once, discover);
    for (cl_uint i = 0; found && i < room && i < platform_count; i++)
        found[i] = platforms[i];
    if (count)
        *count = platform_count;
    return platform_count ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

/* A daemon of release 0.1 lists no facts, and says only this much. */
static const char *describe_briefly(const cls_device *about, cl_platform_info name) {
    switch (name) {
    case CL_PLATFORM_PROFILE:
        return "FULL_PROFILE";
    case CL_PLATFORM_VERSION:
        return "OpenCL 1.2";
    case CL_PLATFORM_NAME:
        return about->platform;
    case CL_PLATFORM_VENDOR:
        return about->vendor;
    case CL_PLATFORM_EXTENSIONS:
        return "cl_khr_icd";
    default:
        return NULL;
    }
}

cl_int icd_GetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void *value,
                           size_t *size) {
    struct query query = {room, value, size};
    if (!platform)
        icd_GetPlatformIDs(1, &platform, NULL);
    if (!is_a(platform, KIND_PLATFORM))
        return CL_INVALID_PLATFORM;
    if (name == CL_PLATFORM_ICD_SUFFIX_KHR)
        return answer_text(query, "CLSERVE");
    cl_device_id device = platform->devices[0];
    const struct bytes *fact = name < CL_DEVICE_TYPE ? facts_find(device->facts, name) : NULL;
    if (fact)
        return offer_answer(query, name, *fact);
    const char *text = describe_briefly(device->about, name);
    return text ? offer_answer(query, name, (struct bytes){text, strlen(text) + 1})
                : CL_INVALID_VALUE;
}

cl_int icd_GetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                        cl_device_id *found, cl_uint *count) {
    const cl_device_type known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                 CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
    if (!platform)
        icd_GetPlatformIDs(1, &platform, NULL);
    if (!is_a(platform, KIND_PLATFORM))
        return CL_INVALID_PLATFORM;
    if (!type || (type & ~known && (cl_uint)type != CL_DEVICE_TYPE_ALL))
        return CL_INVALID_DEVICE_TYPE;
    if (found ? !room : !count)
        return CL_INVALID_VALUE;
    cl_uint matches = 0;
    for (cl_uint i = 0; i < platform->device_count; i++) {
        cl_device_type own = platform->devices[i]->type & ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT;
        if (!(type & (own | (i ? 0 : CL_DEVICE_TYPE_DEFAULT))))
            continue;
        if (found && matches < room)
            found[matches] = platform->devices[i];
        matches++;
    }
    if (count)
        *count = matches;
    return matches ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

cl_int icd_UnloadCompiler(void) {
    return CL_SUCCESS;
}

cl_int icd_UnloadPlatformCompiler(cl_platform_id platform) {
    return is_a(platform, KIND_PLATFORM) ? CL_SUCCESS : CL_INVALID_PLATFORM;
}

static void show_print(const char *text, size_t size, void *unused) {
    fwrite(text, 1, size, stdout);
    fflush(stdout);
}

static void show_position(size_t position, void *unused) {
    fprintf(stderr, "clserve: waiting for a turn: position %zu in the queue\n", position);
}

cls_session *platform_session(cl_platform_id platform) {
    cls_session *session = platform->session;
    if (session && !session_is_inherited(session))
        return session;
    char device[24];
    const char *wait = setting("CLSERVE_WAIT");
    snprintf(device, sizeof device, "%zu", platform->devices[0]->about->index);
    pthread_mutex_lock(&platform->lock);
    if ((session = platform->session) && session_is_inherited(session)) {
        cls_disconnect(session); /* the parent's objects keep what is left of it */
        session = NULL;
        platform->complained = platform->default_queue_taken = false;
    }
    if (!session && cls_connect(CLS_OPTIONS(cls_connect_options, .device = device,
                                            .wait = wait ? strtod(wait, NULL) : 0,
                                            .on_waiting = show_position, .on_print = show_print),
                                &session))
        complain();
    platform->session = session;
    pthread_mutex_unlock(&platform->lock);
    return session;
}

const struct bytes *facts_find(field_list_fact facts, uint64_t key) {
    for (size_t i = 0; i < facts.count; i++)
        if (facts.items[i].key == key)
            return &facts.items[i].value;
    return NULL;
}

cl_int platform_failure(cl_platform_id platform) {
    const struct error *error = thread_error();
    cls_session *session = platform->session;
    bool lost = session && (session->failing || session_is_inherited(session));
    if (lost ? !atomic_exchange(&platform->complained, true) : session && error->opencl >= 0)
        complain();
    if (error->opencl < 0)
        return error->opencl;
    return error->code == CLS_E_MEMORY ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES;
}
