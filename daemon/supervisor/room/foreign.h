/* Finds out what other programs hold of each GPU, where its vendor tells. */
#pragma once

#include "daemon/supervisor/sessions/supervisor.h"

/* Asks a worker on each GPU, if that is due. */
void foreign_ask(struct supervisor *supervisor, uint64_t now);
/* The supervisor's `hear_gauge` hook. */
void foreign_hear(struct session *session, const struct msg_gauge *answer);
/* 0 if it is not known. */
uint64_t foreign_bytes(const struct device *device, uint64_t now);
