/* One run of the system's ssh, with `clserve relay` at its far end. */
#pragma once

#include "common/os/process.h"
#include "transport.h"

struct login {
    process_id ssh;
    struct process_streams streams;
};

/* What makes two logins alike: the command, as text. The caller frees it. NULL: out of memory. */
char *login_describe(const struct url *url);
/* Returns once the relay awaits its first bytes. A failure leaves nothing to close, and may set
 * the transport's `no_daemon` or `needs_user`. */
cls_status login_open(struct login *login, const struct url *url, const struct settings *settings,
                      struct transport *transport, uint64_t deadline);
/* Passes what ssh has said on to standard error. */
void login_show_messages(struct login *login);
/* Ends ssh at once. */
void login_close(struct login *login);
/* Closes this process's descriptors, as in the child of a fork. */
void login_forget(struct login *login);
