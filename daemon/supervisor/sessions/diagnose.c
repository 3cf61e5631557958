/* The daemon's part of `clserve doctor`. */
#include "daemon/supervisor/config/confinement.h"
#include "peer.h"

static void judge_sandbox(const struct config *config, struct verdicts *verdicts) {
    const char *shortfall = confinement_shortfall(config);
    if (shortfall) {
        verdicts_add(verdicts, "sandbox", STATE_NOTE, "other users are refused, since %s",
                     shortfall);
        verdicts_advise(verdicts, "change that, or accept the risk with allow_weak_sandbox = yes");
        return;
    }
    verdicts_add(verdicts, "sandbox", config->sandbox ? STATE_OK : STATE_NOTE, "%s",
                 confinement_describe(config));
    if (!config->sandbox)
        verdicts_advise(verdicts, "set sandbox = yes, or clients can act as the daemon's account");
}

void query_diagnose(struct peer *peer, const struct message *message) {
    const struct devices *devices = &peer->supervisor->devices;
    struct verdicts verdicts = {0};
    /* The devices were found at startup, so the verdicts from startup explain them. */
    for (size_t i = 0; i < devices->verdicts.count; i++) {
        const struct msg_verdict *verdict = &devices->verdicts.items[i];
        verdicts_add(&verdicts, verdict->stage, verdict->state, "%s", verdict->text);
        if (*verdict->fix)
            verdicts_advise(&verdicts, "%s; then restart the daemon", verdict->fix);
    }
    judge_sandbox(&peer->supervisor->config, &verdicts);
    if (devices->checker.devices.count) {
        verdicts_add(&verdicts, "checker", STATE_OK, "%s",
                     devices->checker.devices.items[0].driver);
    } else {
        verdicts_add(&verdicts, "checker", STATE_NOTE, "--check is not available: %s",
                     devices->checker.fault.text);
        verdicts_advise(&verdicts, "install the package oclgrind, and restart the daemon");
    }
    peer_send(peer, OP_diagnosis, message->tag,
              &(struct msg_diagnosis){{verdicts.items, verdicts.count}});
    verdicts_release(&verdicts);
}
