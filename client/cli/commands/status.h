/* The daemon's status, which `status`, `top` and `metrics` show. */
#pragma once

#include "client/cli/support/cli.h"

/* With `brief`, it lists no sessions. The caller destroys the `daemon_status` reply. */
cls_status status_fetch(bool brief, struct kept_message **reply);
/* As tables. With `before`, an earlier status, device time also shows as a share of the time
 * between. */
void status_print(FILE *out, const struct msg_daemon_status *status,
                  const struct msg_daemon_status *before);
