/* The addresses that a daemon listens on and a client connects to. */
#pragma once

#include "common/base/error.h"
#include "common/os/connect.h"

#include <stdbool.h>

#define SYSTEM_SOCKET "/run/clserve/clserve.sock"
#define DEFAULT_TCP_PORT "7420"
#define DEFAULT_TLS_PORT "7421"

#define TOKEN_NEEDED                                                                               \
    "this address needs a token; get one from `clserved token add NAME` on the "                   \
    "daemon's machine, and put it in CLSERVE_TOKEN"

/* `clserve relay` starts with this, which marks the end of whatever a login script has printed. */
#define RELAY_MARK "\n\001clserve relay 1\n"
/* One that can carry many connections, as mux.h describes, says this just before. */
#define MUX_MARK "\n\001clserve channels 1"
/* One that leads to a daemon of its own starting says this before both. */
#define ON_DEMAND_MARK "\n\001clserve on demand"

enum url_scheme { URL_UNIX, URL_TCP, URL_TLS, URL_SSH };

struct url {
    enum url_scheme scheme;
    local_address path; /* unix:// */
    char user[128];     /* ssh://, may be empty */
    char host[256];     /* without brackets */
    char port[6];       /* empty only for ssh:// */
};

/* Fails with CLS_E_ADDRESS. */
cls_status url_parse(const char *text, struct url *url, struct error *error);
