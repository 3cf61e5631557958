/* The daemons that one URL or a list of them names, and their devices. */
#pragma once

#include "devices.h"
#include "url_list.h"

struct daemon {
    /* The caller's, with this daemon's own URL and token. */
    cls_connect_options options;
    cls_devices *devices; /* NULL: `failure` says why, and in a list, whose it is */
    struct error failure;
};

struct daemons {
    struct url_list list;
    bool is_list;
    struct daemon *items; /* one for each of the list's URLs */
};

/* Asks them all at once, and fails only if the URLs are wrong. In a list, a daemon that has no
 * `timeout` gets one. Release them whether or not this succeeds. */
cls_status daemons_ask(struct daemons *daemons, const cls_connect_options *options);
void daemons_release(struct daemons *daemons);
