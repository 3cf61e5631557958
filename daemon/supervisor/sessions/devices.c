/* Lists the devices, chooses one for a client, and says why one is absent. */
#include "peer.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FAULTS_TOLD 3

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

static bool matches(const struct msg_device *about, const char *wanted) {
    if (is_number(wanted))
        return about->index == strtoull(wanted, NULL, 10);
    if (!strcasecmp(wanted, "gpu") || !strcasecmp(wanted, "cpu"))
        return !strcasecmp(wanted, about->type);
    return strcasestr(about->name, wanted) || strcasestr(about->platform, wanted);
}

/* The first fault may be about a GPU other than the one whose driver the daemon was given. */
static void list_faults(const struct devices *devices, const char *after_fix, struct buffer *text) {
    for (size_t i = 0, told = 0; i < devices->verdicts.count && told < MAX_FAULTS_TOLD; i++) {
        const struct msg_verdict *verdict = &devices->verdicts.items[i];
        if (strcmp(verdict->state, STATE_BROKEN) != 0)
            continue;
        buffer_printf(text, "; %s. To fix it, %s%s", verdict->text, verdict->fix, after_fix);
        told++;
    }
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
    list_faults(devices, ", and restart the daemon", &text);
    buffer_printf(&text, "; see `clserve doctor`");
    error_format(error, CLS_E_NO_DEVICE, 0, "%s", buffer_text(&text));
    buffer_release(&text);
}

static bool wants_checker(const struct msg_hello *hello) {
    return hello->check || !strcmp(hello->device, CHECKER_NAME) ||
           (is_number(hello->device) && strtoull(hello->device, NULL, 10) == CHECKER_DEVICE);
}

static const struct device *choose_checker(const struct devices *devices, struct error *error) {
    const struct surveyed_driver *checker = &devices->checker;
    if (checker->devices.count)
        return &devices->items[CHECKER_DEVICE];
    error_format(error, CLS_E_NO_DEVICE, 0, "the checker is not available: %s. %s",
                 checker->fault.text, CHECKER_ADVICE);
    return NULL;
}

/* The account has not asked for a CPU, and nobody reads this daemon's log. */
static bool has_lost_its_gpu(const struct supervisor *supervisor, struct error *error) {
    const struct devices *devices = &supervisor->devices;
    if (!supervisor->is_on_demand || !verdicts_first_broken(&devices->verdicts))
        return false;
    struct buffer faults = {0};
    list_faults(devices, "", &faults);
    error_format(error, CLS_E_NO_DEVICE, 0,
                 "your account can use no GPU on that machine, so an administrator's clserve "
                 "service is needed there%s%s",
                 devices->count ? " (for its CPU, choose the device `cpu`)" : "",
                 buffer_text(&faults));
    buffer_release(&faults);
    return true;
}

const struct device *devices_choose(struct supervisor *supervisor, const struct msg_hello *hello,
                                    struct error *error) {
    const struct devices *devices = &supervisor->devices;
    const char *wanted = hello->device;
    if (wants_checker(hello))
        return choose_checker(devices, error);
    for (size_t i = 0; i < devices->count; i++)
        if (matches(&devices->items[i].about, *wanted ? wanted : "gpu"))
            return &devices->items[i];
    if ((!*wanted || !strcasecmp(wanted, "gpu")) && has_lost_its_gpu(supervisor, error))
        return NULL;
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
    /* Whoever asks for the checker sees nothing else, so that no launch goes unchecked. */
    if (chosen->about.index == CHECKER_DEVICE) {
        peer_send(peer, OP_device_list, message->tag,
                  &(struct msg_device_list){.devices = {&chosen->about, 1}});
        return;
    }
    struct msg_device items[MAX_DEVICES];
    for (size_t i = 0; i < devices->count; i++)
        items[i] = devices->items[i].about;
    peer_send(peer, OP_device_list, message->tag,
              &(struct msg_device_list){.devices = {items, devices->count},
                                        .chosen = chosen->about.index});
}
