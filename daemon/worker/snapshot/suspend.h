/* Ends a worker whose session lives on: asleep in its swap files, or on disk across a restart. */
#pragma once

#include "daemon/worker/core/session.h"

struct suspension {
    enum suspend_step step; /* never SUSPEND_CUT */
    bool may_cut;
    uint64_t activity;          /* when the order came */
    int pocket, client;         /* from the supervisor, or -1 */
    struct kept_message *about; /* a `suspend` with what the supervisor last said of the session */
    struct kept_message *restore; /* that waits for its client */
    bool has_tried_to_save;       /* what it keeps, in vain, since its client came */
    uint64_t marked_up_to;        /* the request up to which pending writes have been marked */
};

void suspension_set_about(struct session *session, field_saved_about about);
field_saved_about suspension_about(const struct session *session);
/* The supervisor's `suspend`. */
void suspend_order(struct session *session, const struct msg_suspend *order);
/* Carries it out, if it can now. It returns only if the session stays, with whether it tried. */
bool suspend_proceed(struct session *session);
