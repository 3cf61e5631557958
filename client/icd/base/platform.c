/* Finds the daemons' devices, and opens sessions on them. */
#include "platform.h"

#include "common/base/text.h"
#include "offer.h"

#include <stdio.h>
#include <strings.h>

#define MAX_DAEMON_DRIVERS 16
/* Registered for the whole system, the ICD delays every OpenCL program's start by at most this. */
#define UNASKED_SECONDS 2

static struct daemons daemons;
static cl_platform_id platforms[MAX_LISTED_URLS * MAX_DAEMON_DRIVERS];
static cl_uint platform_count;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void say(const char *message) {
    char text[sizeof thread_error()->text];
    snprintf(text, sizeof text, "%s", message);
    text_clean(text, strlen(text), true);
    fprintf(stderr, "clserve: %s\n", text);
}

static void complain(cl_platform_id platform) {
    struct error error = *thread_error();
    if (daemons.is_list)
        error_prefix(&error, "%s", platform->daemon->options.url);
    say(error.text);
}

static cl_device_type type_of(const cls_device *about) {
    if (!strcmp(about->type, "cpu"))
        return CL_DEVICE_TYPE_CPU;
    return strcmp(about->type, "gpu") ? CL_DEVICE_TYPE_ACCELERATOR : CL_DEVICE_TYPE_GPU;
}

/* Programs that use several devices look for them in one platform, as tinygrad and OpenMM do.
 * hashcat takes like devices of two platforms for one device under two drivers, and drops one. */
static void join_same_driver(cl_platform_id platform, const cls_device *about) {
    platform->shown = platform;
    for (cl_uint i = 0; i < platform_count; i++) {
        cl_platform_id earlier = platforms[i];
        const cls_device *other = earlier->devices[0]->about;
        bool is_same =
            !strcmp(about->platform, other->platform) && !strcmp(about->driver, other->driver);
        if (is_same && !earlier->next_part && earlier->daemon != platform->daemon) {
            earlier->next_part = platform;
            platform->shown = earlier->shown;
            return;
        }
    }
}

/* NULL if there is no room for a new one. */
static cl_platform_id platform_for(const struct daemon *daemon, const cls_device *about) {
    for (cl_uint i = 0; i < platform_count; i++)
        if (platforms[i]->daemon == daemon &&
            platforms[i]->devices[0]->about->platform_index == about->platform_index)
            return platforms[i];
    cl_platform_id platform = platform_count < COUNT_OF(platforms)
                                  ? object_create(KIND_PLATFORM, sizeof *platform, NULL)
                                  : NULL;
    if (!platform)
        return NULL;
    pthread_mutex_init(&platform->lock, NULL);
    platform->daemon = daemon;
    join_same_driver(platform, about);
    return platforms[platform_count++] = platform;
}

static void add_device(const struct daemon *daemon, const cls_device *about) {
    cl_device_id device = object_create(KIND_DEVICE, sizeof *device, NULL);
    cl_platform_id platform = device ? platform_for(daemon, about) : NULL;
    if (!platform || platform->device_count == MAX_DEVICES) {
        free(device);
        return;
    }
    const cls_devices *all = daemon->devices;
    device->platform = platform;
    device->about = about;
    device->facts = all->list->message.as.device_list.devices.items[about - all->items].facts;
    const struct bytes *type = facts_find(device->facts, CL_DEVICE_TYPE);
    device->type = type_of(about);
    if (type && type->size == sizeof device->type)
        memcpy(&device->type, type->data, type->size);
    platform->devices[platform->device_count++] = device;
}

/* Programs choose for themselves, so a user's choice of device must hide the others. */
static void add_devices(const struct daemon *daemon) {
    const char *wanted = setting("CLSERVE_DEVICE");
    const cls_device *chosen = cls_devices_chosen(daemon->devices), *about;
    add_device(daemon, chosen);
    for (size_t i = 0; (about = cls_devices_get(daemon->devices, i)); i++)
        if (about != chosen && (!wanted || !strcasecmp(wanted, about->type)))
            add_device(daemon, about);
}

/* Another thread may have held these locks. */
static void after_fork(void) {
    objects_unlock();
    for (cl_uint i = 0; i < platform_count; i++)
        pthread_mutex_init(&platforms[i]->lock, NULL);
}

/* The loader itself lists this machine's own drivers, so `local` needs nothing here. */
static void discover(void) {
    bool asked = setting("CLSERVE_URL");
    if (setting("CLSERVE_WORKER"))
        return;
    cls_connect_options options = {.size = sizeof options, .timeout = asked ? 0 : UNASKED_SECONDS};
    if (daemons_ask(&daemons, &options) && asked)
        say(cls_error());
    for (size_t i = 0; i < daemons.list.count; i++) {
        const struct daemon *daemon = &daemons.items[i];
        if (daemon->devices)
            add_devices(daemon);
        else if (asked)
            say(daemon->failure.text);
    }
    pthread_atfork(NULL, NULL, after_fork);
}

cl_int icd_GetPlatformIDs(cl_uint room, cl_platform_id *found, cl_uint *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (found ? !room : !count)
        return CL_INVALID_VALUE;
    pthread_once(&once, discover);
    cl_uint shown = 0;
    for (cl_uint i = 0; i < platform_count; i++) {
        if (platforms[i]->shown != platforms[i])
            continue;
        if (found && shown < room)
            found[shown] = platforms[i];
        shown++;
    }
    if (count)
        *count = shown;
    return shown ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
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

static bool has_type(cl_device_id device, cl_device_type type) {
    bool is_default = device == device->platform->shown->devices[0];
    cl_device_type own = device->type & ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT;
    return type & (is_default ? own | CL_DEVICE_TYPE_DEFAULT : own);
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
    for (cl_platform_id part = platform; part; part = part->next_part) {
        for (cl_uint i = 0; i < part->device_count; i++) {
            if (!has_type(part->devices[i], type))
                continue;
            if (found && matches < room)
                found[matches] = part->devices[i];
            matches++;
        }
    }
    if (count)
        *count = matches;
    return matches ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

cl_int platform_context_devices(cl_platform_id platform, cl_device_type type, cl_device_id *found,
                                cl_uint *count) {
    cl_uint matches = 0;
    cl_int result = icd_GetDeviceIDs(platform, type, MAX_DEVICES, found, &matches);
    *count = 0;
    while (*count < LESSER(matches, MAX_DEVICES) && found[*count]->platform == found[0]->platform)
        ++*count;
    return result;
}

bool devices_can_share_context(cl_device_id device, cl_device_id other) {
    cl_platform_id first = device->platform, second = other->platform;
    if (first != second && first->shown == second->shown) {
        error_format(thread_error(), CLS_E_INVALID, CL_INVALID_DEVICE,
                     "one context cannot have devices of both %s and %s; give each device a "
                     "context of its own, or name one daemon",
                     first->daemon->options.url, second->daemon->options.url);
        say(cls_error());
    }
    return first == second;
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
    const cls_connect_options *reached = &platform->daemon->options;
    if (!session &&
        cls_connect(CLS_OPTIONS(cls_connect_options, .url = reached->url, .token = reached->token,
                                .device = device, .wait = wait ? strtod(wait, NULL) : 0,
                                .on_waiting = show_position, .on_print = show_print),
                    &session))
        complain(platform);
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
        complain(platform);
    if (error->opencl < 0)
        return error->opencl;
    return error->code == CLS_E_MEMORY ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES;
}
