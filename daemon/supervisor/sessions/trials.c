/* Runs one trial at a time, and remembers each result for a while, since any user can ask for one
 * and it keeps a core busy for seconds. */
#include "trials.h"

#include "worker.h"

#include <string.h>
#include <unistd.h>

#define NARROWING_MS 40000
#define ATTEMPTS_BEYOND_NARROWING 5
#define REMEMBER_MS 60000
#define MAX_VARIABLES 256
#define MAX_VARIABLE_BYTES 512 /* so that all fit into the control socket */

struct outcome {
    struct kept_message *result; /* NULL if the trial itself failed */
    uint64_t at;                 /* 0: there has been none */
};

static struct {
    struct outcome of_drivers[MAX_DRIVERS + 1], of_devices[MAX_DEVICES];
    struct outcome *running;
    struct driver driver;
    struct msg_trial request;
    const char *environment[MAX_VARIABLES];
} trials;

static void on_message(struct worker *worker, const struct message *message) {
    if (message->op == OP_trial_result)
        trials.running->result = message_keep(message);
    worker_kill(worker, NULL);
}

static void on_gone(struct worker *worker) {
    trials.running->at = uv_now(worker->supervisor->loop);
    trials.running = NULL;
}

static void on_overdue(uv_timer_t *timer) {
    worker_kill(timer->data, NULL);
}

static struct strs list_environment(void) {
    size_t count = 0;
    for (char **setting = environ; *setting && count < MAX_VARIABLES; setting++)
        if (strlen(*setting) <= MAX_VARIABLE_BYTES)
            trials.environment[count++] = *setting;
    return (struct strs){trials.environment, count};
}

static size_t place_of(const struct device *device) {
    size_t place = 0;
    while (device->driver->indexes[place] != device->about.index)
        place++;
    return place;
}

static void start(struct supervisor *supervisor, const struct driver *driver, size_t place,
                  struct outcome *outcome) {
    static const struct worker_events events = {on_message, on_gone};
    uint64_t attempt_ms = milliseconds(supervisor->config.driver_seconds);
    trials.request = (struct msg_trial){place, list_environment(), attempt_ms, NARROWING_MS};
    trials.driver = *driver;
    trials.driver.trial = &trials.request;
    message_destroy(outcome->result);
    *outcome = (struct outcome){0};
    struct worker *worker;
    struct error ignored;
    if (worker_start(supervisor, (struct worker_order){&trials.driver}, &events, NULL, &worker,
                     &ignored)) {
        outcome->at = uv_now(supervisor->loop);
        return;
    }
    trials.running = outcome;
    uv_timer_start(&worker->child.timer, on_overdue,
                   NARROWING_MS + ATTEMPTS_BEYOND_NARROWING * attempt_ms, 0);
}

const struct msg_trial_result *trials_ask(struct supervisor *supervisor,
                                          const struct driver *driver,
                                          const struct device *device) {
    static const struct msg_trial_result nothing = {"", ""};
    struct outcome *outcome =
        device ? &trials.of_devices[device->about.index] : &trials.of_drivers[driver->index];
    if (outcome->at && uv_now(supervisor->loop) - outcome->at < REMEMBER_MS)
        return outcome->result ? &outcome->result->message.as.trial_result : &nothing;
    if (!trials.running && !supervisor->stopping)
        start(supervisor, driver, device ? place_of(device) : 0, outcome);
    return NULL;
}
