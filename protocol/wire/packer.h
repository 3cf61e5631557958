/* Decides how the bytes that go out on one connection are packed. Zeros are always left out. The
 * rest is compressed while that takes less time than the link would need for the bytes saved. */
#pragma once

#include "packing.h"

/* The pace at which a link takes bytes, from the times at which it is ready for the next ones. */
struct gauge {
    double rate;          /* bytes a second */
    uint64_t last_time;   /* 0: nothing has been sent */
    uint64_t burst_bytes; /* sent since the last pause */
    uint64_t window_bytes, window_time;
};

struct packer {
    struct gauge gauge;
    double speed;       /* of compression, in bytes a second */
    double saving;      /* the part of the bytes that it saves */
    size_t planes;      /* with which it does */
    uint64_t until_try; /* bytes to go until the data is sampled again */
    void *context;
    struct packed_bytes sample;
};

/* Until it has been measured, a link counts as 1 Gbit/s, or as far faster if `is_loopback`. */
void packer_init(struct packer *packer, bool is_loopback);
/* Replaces the plain bytes of `part`, right before it is sent. It may then point into `packed`.
 * `continues`: since the last call, the caller has only waited for the link. */
void packer_pack(struct packer *packer, struct msg_data *part, bool continues,
                 struct packed_bytes *packed);
/* Whether the link is several times slower than hashing or compressing. */
bool packer_finds_link_slow(const struct packer *packer);
void packer_release(struct packer *packer);

/* Counts the time up to `now`, of which `own` went on compressing the `bytes` that go out next. */
void gauge_note(struct gauge *gauge, uint64_t now, uint64_t own, size_t bytes, bool continues);
