/* Remembers why sessions ended, for their clients to ask. */
#pragma once

#include "sessions.h"

void causes_record(const struct session *session, const struct error *error);
/* NULL if none is remembered. */
const struct cause *causes_find(const struct sessions *sessions, uint64_t session,
                                const struct user *user);
/* CLS_OK if none is remembered. */
cls_status causes_recall(const struct sessions *sessions, uint64_t session, const struct user *user,
                         struct error *error);
void causes_release(struct sessions *sessions);
