/* What systemd is told. Without systemd, these do nothing. */
#pragma once

#include <uv.h>

/* Says that the daemon is ready, and from then on that its loop still turns. */
void service_start(uv_loop_t *loop);
/* One of sd_notify's assignments, such as "STOPPING=1". */
void service_notify(const char *state);
