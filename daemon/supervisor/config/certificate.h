/* The certificate for tls://: the site's, or one that the daemon makes for itself. */
#pragma once

#include "config.h"
#include "paths.h"
#include "protocol/transport/fingerprint.h"

struct certificate {
    struct path chain, key;
    bool own;
};

struct certificate certificate_files(const struct config *config);
/* Makes the daemon's own if that is wanted and missing, and checks that the files belong together.
 */
cls_status certificate_prepare(const struct config *config, struct fingerprint *fingerprint,
                               struct error *error);
