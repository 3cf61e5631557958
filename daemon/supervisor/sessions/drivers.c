/* Probes each driver in a worker of its own, and numbers the devices that they report. */
#include "drivers.h"

#include "peer.h"
#include "spares.h"
#include "worker.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define RETRY_MS 60000
#define NO_INDEX UINT64_MAX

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

/* Gives each device that the driver had before its place in the new list, by name. */
static bool match_known(const struct devices *devices, const struct driver *driver,
                        field_list_device found, uint64_t *indexes) {
    for (size_t place = 0; place < found.count; place++)
        indexes[place] = NO_INDEX;
    for (size_t i = 0; i < driver->device_count; i++) {
        const char *name = devices->items[driver->indexes[i]].about.name;
        size_t place = 0;
        while (place < found.count &&
               (indexes[place] != NO_INDEX || strcmp(found.items[place].name, name) != 0))
            place++;
        if (place == found.count)
            return false;
        indexes[place] = driver->indexes[i];
    }
    return true;
}

static void keep_answer(struct driver *driver) {
    message_destroy(driver->found);
    driver->found = driver->answer;
    driver->answer = NULL;
    driver->surveyed->devices = driver->found->message.as.device_list.devices;
    driver->surveyed->fault.code = CLS_OK;
}

static void enter_device(struct devices *devices, struct driver *driver, size_t place,
                         uint64_t index) {
    devices->items[index] = (struct device){driver, driver->surveyed->devices.items[place]};
    devices->items[index].about.index = driver->indexes[place] = index;
}

/* Whether the driver's answer has added a device. */
static bool number_devices(struct devices *devices, struct driver *driver) {
    field_list_device found = driver->answer->message.as.device_list.devices;
    size_t known = driver->device_count;
    uint64_t indexes[MAX_PLATFORM_DEVICES];
    found.count = LESSER(found.count, MAX_PLATFORM_DEVICES);
    found.count = LESSER(found.count, known + CHECKER_DEVICE - devices->count);
    if (known && found.count <= known)
        return false;
    if (!match_known(devices, driver, found, indexes)) {
        log_line(LEVEL_WARNING, "%s has other devices now; restart the daemon", driver->library);
        return false;
    }
    keep_answer(driver);
    if (!found.count || (!known && repeats_earlier(devices, &found.items[0])))
        return false;
    if (!known)
        driver->first_index = devices->count;
    driver->device_count = found.count;
    for (size_t place = 0; place < found.count; place++) {
        const struct msg_device *about = &found.items[place];
        bool is_new = indexes[place] == NO_INDEX;
        if (is_new)
            log_line(LEVEL_INFO, "device %zu: %s (%s, %s)", devices->count, about->name,
                     about->type, about->platform);
        enter_device(devices, driver, place, is_new ? devices->count++ : indexes[place]);
    }
    return true;
}

static void enter_checker(struct devices *devices) {
    struct driver *driver = &devices->drivers[CHECKER_DRIVER];
    if (driver->answer)
        keep_answer(driver);
    if (!devices->checker.devices.count) {
        log_line(LEVEL_INFO, "no checker: %s", devices->checker.fault.text);
        return;
    }
    driver->first_index = CHECKER_DEVICE;
    driver->device_count = 1;
    enter_device(devices, driver, 0, CHECKER_DEVICE);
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
    if (--devices->probes || supervisor->stopping)
        return;
    bool is_first = !devices->probed_at, has_grown = false;
    for (struct driver *driver = devices->drivers;
         driver < devices->drivers + devices->survey.count; driver++) {
        has_grown |= driver->answer && number_devices(devices, driver);
        message_destroy(driver->answer);
        driver->answer = NULL;
    }
    if (is_first)
        enter_checker(devices);
    verdicts_release(&devices->verdicts);
    survey_judge(&devices->survey, &devices->verdicts);
    devices->probed_at = uv_now(supervisor->loop);
    if (is_first || has_grown)
        log_faults(devices);
    if (is_first)
        log_line(LEVEL_INFO, "ready");
    else if (has_grown)
        spares_stop(supervisor); /* they do not know of the new devices */
    if (devices->probing) {
        devices->probing = false;
        peers_resume(supervisor);
    }
    if (is_first || has_grown)
        sessions_warm_up(supervisor);
}

/* A driver can take long to let go of its device, so its answer counts before its worker is gone.
 */
static void on_message(struct worker *worker, const struct message *message) {
    struct driver *driver = worker->owner;
    if (message->op == OP_device_list)
        driver->answer = message_keep(message);
    worker_kill(worker, NULL);
    if (!driver->answer)
        return;
    worker->owner = NULL;
    end_probe(worker->supervisor);
}

static void on_gone(struct worker *worker) {
    struct driver *driver = worker->owner;
    if (!driver)
        return;
    if (!driver->surveyed->devices.count)
        driver->surveyed->fault = worker->cause;
    end_probe(worker->supervisor);
}

static void start_probe(struct supervisor *supervisor, size_t index,
                        struct surveyed_driver *surveyed) {
    static const struct worker_events events = {on_message, on_gone};
    struct driver *driver = &supervisor->devices.drivers[index];
    struct worker *worker;
    struct error error;
    driver->library = surveyed->library;
    driver->index = index;
    driver->surveyed = surveyed;
    if (!worker_start(supervisor, (struct worker_order){driver}, &events, driver, &worker, &error))
        supervisor->devices.probes++;
    else if (!surveyed->devices.count)
        surveyed->fault = error;
}

static bool has_only_cpus(const struct surveyed_driver *driver) {
    for (size_t i = 0; i < driver->devices.count; i++)
        if (strcmp(driver->devices.items[i].type, "cpu") != 0)
            return false;
    return driver->devices.count;
}

/* The count of probes starts at 1, so that it cannot reach 0 before all have started. The caller
 * takes that 1 off with end_probe. */
static void start_probes(struct supervisor *supervisor, bool machine_has_changed) {
    struct devices *devices = &supervisor->devices;
    const option_list *named = &supervisor->config.driver;
    survey_find_drivers(&devices->survey,
                        (struct strs){(const char *const *)named->items, named->count});
    devices->probing = machine_has_changed;
    devices->probes = 1;
    for (size_t i = 0; i < devices->survey.count; i++) {
        struct surveyed_driver *driver = &devices->survey.drivers[i];
        bool may_gain = machine_has_changed ? !has_only_cpus(driver) : !driver->devices.count;
        if (*driver->library && may_gain)
            start_probe(supervisor, i, driver);
    }
}

void devices_probe(struct supervisor *supervisor) {
    struct devices *devices = &supervisor->devices;
    const struct config *config = &supervisor->config;
    devices->survey.of_daemon = true;
    devices->machine = survey_machine_state();
    start_probes(supervisor, true);
    devices->checker.library = config->checker;
    if (!*config->checker)
        error_format(&devices->checker.fault, CLS_E_NOT_FOUND, 0, "it is turned off");
    else if (access(config->checker, R_OK))
        error_format(&devices->checker.fault, CLS_E_NOT_FOUND, 0, "cannot read %s (%s)",
                     config->checker, strerror(errno));
    else
        start_probe(supervisor, CHECKER_DRIVER, &devices->checker);
    end_probe(supervisor);
}

void devices_refresh(struct supervisor *supervisor) {
    struct devices *devices = &supervisor->devices;
    if (devices->probes || supervisor->stopping)
        return;
    uint64_t machine = survey_machine_state();
    bool has_changed = machine != devices->machine;
    /* A GPU can have its nodes before it is ready. Nobody waits for these probes. */
    bool is_due = verdicts_first_broken(&devices->verdicts) &&
                  uv_now(supervisor->loop) - devices->probed_at >= RETRY_MS;
    if (!has_changed && !is_due)
        return;
    devices->machine = machine;
    start_probes(supervisor, has_changed);
    /* If no probe has started, the caller carries on with its own peer, so end_probe must not. */
    devices->probing &= devices->probes > 1;
    end_probe(supervisor);
}

void devices_release(struct devices *devices) {
    for (size_t i = 0; i < COUNT_OF(devices->drivers); i++) {
        message_destroy(devices->drivers[i].found);
        message_destroy(devices->drivers[i].answer);
    }
    survey_release(&devices->survey);
    verdicts_release(&devices->verdicts);
}
