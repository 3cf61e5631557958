/* Watches what sessions use: shares device time among users, and enforces the limits that a worker
 * cannot be trusted with. */
#pragma once

#include "config.h"
#include "protocol/list.h"

#include <stdint.h>
#include <uv.h>

struct session;
struct supervisor;
struct user;

/* One user's claim on one device, at one priority. */
struct account {
    struct list node; /* in its user */
    size_t device;
    bool low_priority;
    double used;    /* nanoseconds of device time, divided by the weight */
    bool demanding; /* it has had work for the device for most of the last tick */
};

/* A session's part. Times are nanoseconds. */
struct usage {
    struct account *account;
    size_t line; /* in its user's ledger */
    uint64_t busy_seen, cpu_seen;
    uint64_t busy, cpu; /* in the last tick */
    uint64_t device_time, host_bytes;
    uint64_t held_since; /* or 0 */
};

/* Opens the session's account and ledger line. False when that fails for lack of memory. */
bool usage_begin(struct session *session);
/* Tells the worker its limits. */
void usage_send_limits(struct session *session);
/* Call once the worker has gone. */
void usage_end(struct session *session);
uint64_t usage_device_bytes(const struct session *session);

/* In fairness.c: charges each admitted session for the `elapsed` time, and holds the users who are
 * ahead. */
void fairness_tick(struct supervisor *supervisor, uint64_t now, uint64_t elapsed);
double fairness_weight(const struct supervisor *supervisor, const struct user *user);
/* Checks the option `weight`. */
cls_status fairness_check(const struct config *config, struct error *error);
