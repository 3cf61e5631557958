/* Decides how the bytes that go out on one connection are packed. */
#include "packer.h"

#include "common/os/clock.h"

#include <math.h>
#include <zstd.h>

/* In bytes a second. */
#define FIRST_RATE 125e6
#define FIRST_LOOPBACK_RATE 10e9
#define SLOW_RATE 200e6
#define FIRST_SPEED 400e6

#define PAUSE (10 * MILLISECOND)
#define WINDOW_TIME (20 * MILLISECOND)
#define WINDOW_BYTES (2 * MIB)
/* More than the buffers of sockets and of ssh take at once, however slow the link is. */
#define BUFFERED_BYTES (16 * MIB)
#define MAX_RISE 1.5

#define LEAST_COMPRESSED_BYTES (32 * KIB)
#define SAMPLE_BYTES (16 * KIB)
#define BYTES_BETWEEN_SAMPLES (2 * MIB)

void packer_init(struct packer *packer, bool is_loopback) {
    *packer = (struct packer){.gauge.rate = is_loopback ? FIRST_LOOPBACK_RATE : FIRST_RATE,
                              .speed = FIRST_SPEED};
}

void packer_release(struct packer *packer) {
    ZSTD_freeCCtx(packer->context);
    packed_bytes_release(&packer->sample);
    packer->context = NULL;
}

bool packer_finds_link_slow(const struct packer *packer) {
    return packer->gauge.rate < SLOW_RATE;
}

/* The link drains while bytes are compressed. So when compression cannot keep it busy, the rate
 * rises until some bytes go as they are, and falls again when those have filled the buffers. */
void gauge_note(struct gauge *gauge, uint64_t now, uint64_t own, size_t bytes, bool continues) {
    uint64_t waited = now - own - gauge->last_time;
    if (!gauge->last_time || (!continues && waited > PAUSE))
        gauge->burst_bytes = gauge->window_bytes = gauge->window_time = 0;
    else
        gauge->window_time += waited;
    if (gauge->window_bytes >= WINDOW_BYTES && gauge->window_time >= WINDOW_TIME) {
        double seen = (double)gauge->window_bytes * SECOND / (double)gauge->window_time;
        if (seen < gauge->rate)
            gauge->rate = sqrt(seen * gauge->rate);
        else if (gauge->burst_bytes > BUFFERED_BYTES)
            gauge->rate = LESSER(seen, gauge->rate * MAX_RISE);
        gauge->window_bytes = gauge->window_time = 0;
    }
    gauge->last_time = now;
    gauge->burst_bytes += bytes;
    gauge->window_bytes += bytes;
}

/* The bytes of a number differ in how they vary, so they compress better apart. Nothing says what
 * an OpenCL buffer holds, so each size of element is tried. */
static void sample(struct packer *packer, struct bytes data) {
    size_t size = LESSER(data.size / 4, SAMPLE_BYTES);
    const char *middle = (const char *)data.data + data.size / 2 / MAX_PLANES * MAX_PLANES;
    packer->saving = 0;
    for (size_t planes = 1; planes <= MAX_PLANES; planes *= 2) {
        packer->sample.data = (struct bytes){middle, size};
        packed_compress(&packer->sample, packer->context, planes);
        double saving = 1 - (double)packer->sample.data.size / (double)size;
        if (saving > packer->saving) {
            packer->saving = saving;
            packer->planes = planes;
        }
    }
    packer->until_try = BYTES_BETWEEN_SAMPLES;
}

static bool would_pay(const struct packer *packer, double saving) {
    return saving * packer->speed > packer->gauge.rate;
}

static void compress_if_it_pays(struct packer *packer, struct packed_bytes *packed,
                                bool continues) {
    size_t size = packed->data.size;
    /* A busy moment must not end compression for good, since only compressing measures its speed.
     */
    if (packer->speed < FIRST_SPEED)
        packer->speed += (FIRST_SPEED - packer->speed) / 32;
    if (size < LEAST_COMPRESSED_BYTES || !would_pay(packer, 1))
        return;
    if (!packer->context)
        packer->context = ZSTD_createCCtx();
    if (!packer->context)
        return;
    if (!continues || !packer->until_try)
        sample(packer, packed->data);
    packer->until_try -= LESSER(packer->until_try, size);
    if (!would_pay(packer, packer->saving))
        return;
    uint64_t start = clock_now();
    packed_compress(packed, packer->context, packer->planes);
    double speed = (double)size * SECOND / (double)(clock_now() - start + 1);
    packer->speed += (speed - packer->speed) / 8;
    packer->saving = 1 - (double)packed->data.size / (double)size;
}

void packer_pack(struct packer *packer, struct msg_data *part, bool continues,
                 struct packed_bytes *packed) {
    packed_drop_zeros(packed, part->data.data, part->data.size);
    uint64_t start = clock_now();
    compress_if_it_pays(packer, packed, continues);
    uint64_t now = clock_now();
    gauge_note(&packer->gauge, now, now - start, packed->data.size, continues);
    part->packing = packed_field(packed);
    part->data = packed->data;
}
