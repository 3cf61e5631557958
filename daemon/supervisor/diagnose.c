/* The daemon's part of `clserve doctor`. */
#include "peer.h"

void query_diagnose(struct peer *peer, const struct message *message) {
    const struct devices *devices = &peer->supervisor->devices;
    struct verdicts verdicts = {0};
    /* The devices are those of the start, so the verdicts of that time explain them. */
    for (size_t i = 0; i < devices->verdicts.count; i++) {
        const struct msg_verdict *verdict = &devices->verdicts.items[i];
        verdicts_add(&verdicts, verdict->stage, verdict->state, "%s", verdict->text);
        if (*verdict->fix)
            verdicts_advise(&verdicts, "%s; then restart the daemon", verdict->fix);
    }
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
