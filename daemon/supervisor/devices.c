/* Probes the drivers, lists their devices, and chooses one for a client. */
#include "peer.h"
#include "worker.h"

#include <stdlib.h>
#include <string.h>

/* Two names, such as a path and a soname, can lead to one driver. */
static bool repeats_earlier(const struct devices *devices, const struct msg_device *first) {
    for (size_t i = 0; i < devices->count; i++) {
        const struct msg_device *about = &devices->items[i].about;
        if (!strcmp(about->platform, first->platform) && !strcmp(about->name, first->name) &&
            !strcmp(about->driver, first->driver))
            return true;
    }
    return false;
}

static void number_devices(struct devices *devices) {
    for (size_t i = 0; i < devices->driver_count; i++) {
        struct driver *driver = &devices->drivers[i];
        if (!driver->found)
            continue;
        field_list_device found = driver->found->message.as.device_list.devices;
        if (!found.count || repeats_earlier(devices, &found.items[0]))
            continue;
        driver->first_index = devices->count;
        for (size_t j = 0; j < found.count && devices->count < MAX_DEVICES; j++) {
            struct device *device = &devices->items[devices->count];
            *device = (struct device){driver, found.items[j]};
            device->about.index = devices->count++;
            log_line(LEVEL_INFO, "device %zu: %s (%s, %s)", devices->count - 1, device->about.name,
                     device->about.type, device->about.platform);
        }
    }
}

static void end_probe(struct supervisor *supervisor) {
    struct devices *devices = &supervisor->devices;
    if (--devices->probing || supervisor->stopping)
        return;
    number_devices(devices);
    struct error error;
    if (!devices_choose(supervisor, &(struct msg_hello){.device = ""}, &error))
        log_line(LEVEL_WARNING, "%s", error.text);
    log_line(LEVEL_INFO, "ready");
    peers_resume(supervisor);
    sessions_warm_up(supervisor);
}

static void note_problem(struct driver *driver, const struct error *error) {
    driver->problem = strdup(error->text);
    log_line(LEVEL_WARNING, "the driver %s (from %s) is not served: %s", driver->library,
             driver->origin, error->text);
}

/* A driver can take long to let go of its device, so its answer counts before its worker is gone.
 */
static void on_message(struct worker *worker, const struct message *message) {
    struct driver *driver = worker->owner;
    if (message->op == OP_device_list)
        driver->found = message_keep(message);
    worker_kill(worker, NULL);
    if (driver->found)
        end_probe(worker->supervisor);
}

static void on_gone(struct worker *worker) {
    struct driver *driver = worker->owner;
    if (driver->found)
        return;
    if (!worker->supervisor->stopping)
        note_problem(driver, &worker->cause);
    end_probe(worker->supervisor);
}

void devices_probe(struct supervisor *supervisor) {
    static const struct worker_events events = {on_message, on_gone};
    struct devices *devices = &supervisor->devices;
    drivers_find(supervisor);
    devices->probing = 1;
    for (size_t i = 0; i < devices->driver_count; i++) {
        struct driver *driver = &devices->drivers[i];
        struct worker *worker;
        struct error error;
        if (worker_start(supervisor, driver, NULL, NULL, &events, driver, &worker, &error))
            note_problem(driver, &error);
        else
            devices->probing++;
    }
    end_probe(supervisor);
}

static bool matches(const struct msg_device *about, const char *wanted) {
    if (!wanted[strspn(wanted, "0123456789")])
        return about->index == strtoull(wanted, NULL, 10);
    if (!strcasecmp(wanted, "gpu") || !strcasecmp(wanted, "cpu"))
        return !strcasecmp(wanted, about->type);
    return strcasestr(about->name, wanted) || strcasestr(about->platform, wanted);
}

static void explain_absence(const struct devices *devices, const char *wanted,
                            struct error *error) {
    struct buffer text = {0};
    if (!devices->count)
        buffer_printf(&text, "the daemon has no OpenCL device");
    else
        buffer_printf(&text, "the daemon has no device that matches \"%.100s\"; it has", wanted);
    for (size_t i = 0; i < devices->count; i++)
        buffer_printf(&text, "%s %zu: %s (%s)", i ? "," : "", i, devices->items[i].about.name,
                      devices->items[i].about.type);
    if (!devices->driver_count)
        buffer_printf(&text, ": no driver is registered on its machine; install the GPU's OpenCL "
                             "driver, or pocl-opencl-icd for the CPU, and restart it");
    for (size_t i = 0; i < devices->driver_count; i++)
        if (devices->drivers[i].problem)
            buffer_printf(&text, "; the driver %s failed: %s", devices->drivers[i].library,
                          devices->drivers[i].problem);
    error_format(error, CLS_E_NO_DEVICE, 0, "%s", buffer_text(&text));
    buffer_release(&text);
}

const struct device *devices_choose(struct supervisor *supervisor, const struct msg_hello *hello,
                                    struct error *error) {
    const struct devices *devices = &supervisor->devices;
    const char *wanted = hello->device;
    for (size_t i = 0; i < devices->count; i++)
        if (matches(&devices->items[i].about, *wanted ? wanted : "gpu"))
            return &devices->items[i];
    if (!*wanted && devices->count)
        return &devices->items[0];
    /* A number that is no index may be part of a name, such as 4090. */
    for (size_t i = 0; i < devices->count && strspn(wanted, "0123456789") > 2; i++)
        if (strstr(devices->items[i].about.name, wanted))
            return &devices->items[i];
    explain_absence(devices, wanted, error);
    return NULL;
}

void query_devices(struct peer *peer, const struct message *message) {
    const struct devices *devices = &peer->supervisor->devices;
    struct error error;
    const struct device *chosen = devices_choose(
        peer->supervisor, &(struct msg_hello){.device = message->as.devices.device}, &error);
    if (!chosen) {
        peer_refuse(peer, message->tag, &error);
        return;
    }
    struct msg_device items[MAX_DEVICES];
    for (size_t i = 0; i < devices->count; i++)
        items[i] = devices->items[i].about;
    peer_send(peer, OP_device_list, message->tag,
              &(struct msg_device_list){.devices = {items, devices->count},
                                        .chosen = chosen->about.index});
}

void devices_release(struct devices *devices) {
    for (size_t i = 0; i < devices->driver_count; i++) {
        free(devices->drivers[i].library);
        free(devices->drivers[i].origin);
        free(devices->drivers[i].problem);
        message_destroy(devices->drivers[i].found);
    }
}
