/* The daemon's part of `clserve doctor`. */
#include "daemon/common/landlock.h"
#include "daemon/supervisor/config/confinement.h"
#include "peer.h"
#include "trials.h"

static void judge_sandbox(const struct config *config, struct verdicts *verdicts) {
    const char *shortfall = confinement_shortfall(config);
    if (shortfall) {
        verdicts_add(verdicts, "sandbox", STATE_NOTE, "other users are refused, since %s",
                     shortfall);
        verdicts_advise(verdicts, "change that, or accept the risk with allow_weak_sandbox = yes");
        return;
    }
    const struct landlock *landlock = landlock_of_kernel();
    if (config->sandbox && !landlock->abi) {
        verdicts_add(verdicts, "sandbox", STATE_NOTE,
                     "workers can open any file of their account, since %s", landlock->absence);
        verdicts_advise(verdicts, "%s", landlock->fix);
        return;
    }
    verdicts_add(verdicts, "sandbox", config->sandbox ? STATE_OK : STATE_NOTE, "%s",
                 confinement_describe(config));
    if (!config->sandbox)
        verdicts_advise(verdicts, "set sandbox = yes, or clients can act as the daemon's account");
}

static void judge_checker(const struct surveyed_driver *checker, struct verdicts *verdicts) {
    if (checker->devices.count) {
        verdicts_add(verdicts, "checker", STATE_OK, "%s", checker->devices.items[0].driver);
        return;
    }
    verdicts_add(verdicts, "checker", STATE_NOTE, "--check is not available: %s",
                 checker->fault.text);
    verdicts_advise(verdicts, "%s", CHECKER_ADVICE);
}

/* False while its trial has not ended. */
static bool judge_trial(struct supervisor *supervisor, const struct driver *driver,
                        const struct device *device, const char *state, struct verdicts *verdicts) {
    const struct msg_trial_result *result = trials_ask(supervisor, driver, device);
    if (result && *result->cause) {
        verdicts_add(verdicts, "sandbox", state, "the driver %s %s", driver->library,
                     result->cause);
        verdicts_advise(verdicts, "%s; then restart the daemon", result->fix);
    }
    return result;
}

/* Returns false at the first trial that has not ended, so that trials run in order. */
static bool judge_trials(struct supervisor *supervisor, struct verdicts *verdicts) {
    const struct devices *devices = &supervisor->devices;
    bool matters = verdicts_first_broken(&devices->verdicts);
    for (size_t i = 0; i < COUNT_OF(devices->drivers); i++) {
        const struct driver *driver = &devices->drivers[i];
        const char *state = matters && i != CHECKER_DRIVER ? STATE_BROKEN : STATE_NOTE;
        if (driver->surveyed && !driver->surveyed->devices.count &&
            !judge_trial(supervisor, driver, NULL, state, verdicts))
            return false;
    }
    return true;
}

static void judge_all(struct supervisor *supervisor, struct verdicts *verdicts) {
    const struct devices *devices = &supervisor->devices;
    for (size_t i = 0; i < devices->verdicts.count; i++) {
        const struct msg_verdict *verdict = &devices->verdicts.items[i];
        verdicts_add(verdicts, verdict->stage, verdict->state, "%s", verdict->text);
        if (*verdict->fix)
            verdicts_advise(verdicts, "%s; then restart the daemon", verdict->fix);
    }
    judge_sandbox(&supervisor->config, verdicts);
    judge_checker(&devices->checker, verdicts);
}

void query_diagnose(struct peer *peer, const struct message *message) {
    const struct msg_diagnose *query = &message->as.diagnose;
    struct supervisor *supervisor = peer->supervisor;
    struct verdicts verdicts = {0};
    bool has_ended = true;
    if (*query->try_device) {
        struct error error;
        const struct device *device =
            devices_choose(supervisor, &(struct msg_hello){.device = query->try_device}, &error);
        has_ended =
            !device || judge_trial(supervisor, device->driver, device, STATE_BROKEN, &verdicts);
    } else {
        /* These come first, since they are the causes of what follows. */
        has_ended = !query->try_drivers || judge_trials(supervisor, &verdicts);
        judge_all(supervisor, &verdicts);
    }
    peer_send(peer, OP_diagnosis, message->tag,
              &(struct msg_diagnosis){{verdicts.items, verdicts.count}, .pending = !has_ended});
    verdicts_release(&verdicts);
}
