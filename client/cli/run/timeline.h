/* Where the time of one `clserve run` went: --profile and --trace. */
#pragma once

#include "client/cli/support/cli.h"

struct span {
    const char *name;
    uint64_t start, end; /* by clock_now() */
    uint64_t bytes;
    bool is_part; /* of a stage: one argument's share */
};

/* Zeroed, it is empty. */
struct timeline {
    struct buffer spans;
    const char *kernel;
    uint64_t launched; /* when the launch was sent */
    cls_times device;  /* the launch, on the device's clock */
};

/* Records a span that ends now. */
void timeline_add(struct timeline *timeline, struct span span);
void timeline_print(const struct timeline *timeline, const cls_session *session);
/* In the Trace Event format, which Perfetto and chrome://tracing open. */
cls_status timeline_write(const struct timeline *timeline, const cls_session *session,
                          const char *path);
void timeline_release(struct timeline *timeline);
