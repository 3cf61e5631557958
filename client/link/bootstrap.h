/* The command that ssh runs on the host, and the daemon that it may ask for. */
#pragma once

#include "base.h"
#include "common/base/buffer.h"

/* bootstrap.sh prints this when it wants the archive. */
#define ARCHIVE_MARK "\nclserve awaits its archive\n"
#define BOOTSTRAP_FAILED 3 /* its exit status */

struct bootstrap {
    char *login;
    struct buffer command;
    struct buffer archive_path; /* empty if there is none to send */
    struct buffer archive;      /* what is loaded */
    size_t archive_size, sent;
};

/* Adds the variables that choose the command. */
void bootstrap_describe(struct buffer *text);
/* Whether the daemon runs under a command that may wait long, as for an allocation. */
bool bootstrap_has_prefix(void);
/* Release it whether or not this succeeds. It takes over `login`, which is login_describe's. */
cls_status bootstrap_init(struct bootstrap *bootstrap, char *login);
/* Call it once the relay runs. Fails if that is not under the prefix. */
cls_status bootstrap_note_relay(struct bootstrap *bootstrap, bool is_on_demand);
cls_status bootstrap_load_archive(struct bootstrap *bootstrap);
/* Sends as much of a loaded archive as the socket takes. False if it took nothing. */
bool bootstrap_send(struct bootstrap *bootstrap, int fd);
/* Why a host that lacks clserve was sent none. */
const char *bootstrap_advice(void);
void bootstrap_release(struct bootstrap *bootstrap);
