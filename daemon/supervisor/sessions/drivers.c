/* Probes each driver in a worker of its own, and numbers the devices that they report. */
#include "drivers.h"

#include "peer.h"
#include "worker.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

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

static const struct msg_device *enter_device(struct devices *devices, size_t index,
                                             const struct driver *driver, size_t nth) {
    struct device *device = &devices->items[index];
    *device = (struct device){driver, driver->surveyed->devices.items[nth]};
    device->about.index = index;
    devices->drivers[driver->index].device_count++;
    return &device->about;
}

static void number_devices(struct devices *devices) {
    for (size_t i = 0; i < devices->survey.count; i++) {
        struct driver *driver = &devices->drivers[i];
        field_list_device found = driver->surveyed->devices;
        if (!found.count || repeats_earlier(devices, &found.items[0]))
            continue;
        driver->first_index = devices->count;
        found.count = LESSER(found.count, MAX_PLATFORM_DEVICES);
        for (size_t j = 0; j < found.count && devices->count < CHECKER_DEVICE; j++) {
            const struct msg_device *about = enter_device(devices, devices->count++, driver, j);
            log_line(LEVEL_INFO, "device %zu: %s (%s, %s)", devices->count - 1, about->name,
                     about->type, about->platform);
        }
    }
    if (devices->checker.devices.count)
        enter_device(devices, CHECKER_DEVICE, &devices->drivers[devices->survey.count], 0);
    else
        log_line(LEVEL_INFO, "no checker: %s", devices->checker.fault.text);
}

static void log_faults(const struct devices *devices) {
    for (size_t i = 0; i < devices->verdicts.count; i++) {
        const struct msg_verdict *verdict = &devices->verdicts.items[i];
        if (strcmp(verdict->state, STATE_OK) != 0)
            log_line(strcmp(verdict->state, STATE_BROKEN) ? LEVEL_INFO : LEVEL_WARNING,
                     "%s: %s; fix: %s", verdict->stage, verdict->text, verdict->fix);
    }
    if (!devices->count)
        log_line(LEVEL_WARNING, "the daemon has no OpenCL device");
}

static void end_probe(struct supervisor *supervisor) {
    struct devices *devices = &supervisor->devices;
    if (--devices->probing || supervisor->stopping)
        return;
    number_devices(devices);
    survey_judge(&devices->survey, &devices->verdicts);
    log_faults(devices);
    log_line(LEVEL_INFO, "ready");
    peers_resume(supervisor);
    sessions_warm_up(supervisor);
}

/* A driver can take long to let go of its device, so its answer counts before its worker is gone.
 */
static void on_message(struct worker *worker, const struct message *message) {
    struct driver *driver = worker->owner;
    if (message->op == OP_device_list)
        driver->found = message_keep(message);
    worker_kill(worker, NULL);
    if (!driver->found)
        return;
    driver->surveyed->devices = driver->found->message.as.device_list.devices;
    end_probe(worker->supervisor);
}

static void on_gone(struct worker *worker) {
    struct driver *driver = worker->owner;
    if (driver->found)
        return;
    driver->surveyed->fault = worker->cause;
    end_probe(worker->supervisor);
}

static void start_probe(struct supervisor *supervisor, size_t index, size_t first_index,
                        struct surveyed_driver *surveyed) {
    static const struct worker_events events = {on_message, on_gone};
    struct driver *driver = &supervisor->devices.drivers[index];
    struct worker *worker;
    *driver = (struct driver){surveyed->library, index, first_index, .surveyed = surveyed};
    if (!surveyed->fault.code &&
        !worker_start(supervisor, driver, NULL, NULL, &events, driver, &worker, &surveyed->fault))
        supervisor->devices.probing++;
}

void devices_probe(struct supervisor *supervisor) {
    struct devices *devices = &supervisor->devices;
    const struct config *config = &supervisor->config;
    devices->survey.of_daemon = true;
    survey_find_drivers(&devices->survey, (struct strs){(const char *const *)config->driver.items,
                                                        config->driver.count});
    devices->probing = 1;
    for (size_t i = 0; i < devices->survey.count; i++)
        start_probe(supervisor, i, 0, &devices->survey.drivers[i]);
    devices->checker.library = config->checker;
    if (!*config->checker)
        error_format(&devices->checker.fault, CLS_E_NOT_FOUND, 0, "it is turned off");
    else if (access(config->checker, R_OK))
        error_format(&devices->checker.fault, CLS_E_NOT_FOUND, 0, "cannot read %s (%s)",
                     config->checker, strerror(errno));
    start_probe(supervisor, devices->survey.count, CHECKER_DEVICE, &devices->checker);
    end_probe(supervisor);
}

void devices_release(struct devices *devices) {
    for (size_t i = 0; i <= devices->survey.count; i++)
        message_destroy(devices->drivers[i].found);
    survey_release(&devices->survey);
    verdicts_release(&devices->verdicts);
}
