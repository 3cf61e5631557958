/* Connect options with their defaults filled in. */
#pragma once

#include "base.h"

#include <stdatomic.h>

/* What a thread that connects in the background knows of the program. */
struct attendance {
    _Atomic uint64_t until; /* a thread of the program counts as waiting for it until then */
    atomic_bool is_cancelled;
};

/* The strings are its own, and never NULL. */
struct settings {
    cls_connect_options options;
    struct attendance *attendance; /* NULL: the program's own thread connects */
};

cls_status settings_init(struct settings *settings, const cls_connect_options *given);
/* Whether CLSERVE_CHECK does. */
bool settings_ask_for_checker(void);
void settings_release(struct settings *settings);
/* When a blocking call that starts now must end. */
uint64_t settings_deadline(const struct settings *settings);
/* Whether the program waits for the connection, so that its user may be asked for a password. */
bool settings_are_attended(const struct settings *settings);
bool settings_are_cancelled(const struct settings *settings);
/* Tells the user something that is no failure. */
void settings_notify(const struct settings *settings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
