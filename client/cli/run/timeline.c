/* Prints a run's timeline as a profile, or writes it as a trace. */
#include "timeline.h"

#include "client/cli/formats/data.h"
#include "client/cli/formats/files.h"
#include "common/os/clock.h"
#include "protocol/wire/bounds.h"

#include <inttypes.h>

enum track { TRACK_CLIENT = 1, TRACK_DEVICE };

static const struct span *spans_of(const struct timeline *timeline, size_t *count) {
    *count = timeline->spans.size / sizeof(struct span);
    return (const struct span *)(void *)timeline->spans.data;
}

void timeline_add(struct timeline *timeline, struct span span) {
    span.end = clock_now();
    buffer_append(&timeline->spans, &span, sizeof span);
}

static bool holds_launch(const struct timeline *timeline, const struct span *span) {
    return !span->is_part && span->start <= timeline->launched && timeline->launched < span->end;
}

void timeline_print(const struct timeline *timeline, const cls_session *session) {
    size_t count;
    const struct span *spans = spans_of(timeline, &count);
    uint64_t total = 0, bytes = 0;
    fflush(stdout);
    cli_note("profile on %s, over %s", cls_session_device(session)->name,
             cls_session_transport(session));
    for (const struct span *span = spans; span < spans + count; span++) {
        bytes += span->bytes; /* parts end, and so come, before their stage */
        if (span->is_part)
            continue;
        double spent = (double)(span->end - span->start);
        fprintf(stderr, "  %-12s%10.3f ms", span->name, spent / 1e6);
        if (bytes >= MIB)
            fprintf(stderr, "  %.1f MB at %.3g GB/s", (double)bytes / 1e6, (double)bytes / spent);
        else if (bytes)
            fprintf(stderr, "  %" PRIu64 " bytes", bytes);
        if (holds_launch(timeline, span))
            fprintf(stderr, "  of which %.3f ms on the device",
                    (double)(timeline->device.ended - timeline->device.started) / 1e6);
        fputc('\n', stderr);
        total += span->end - span->start;
        bytes = 0;
    }
    fprintf(stderr, "  %-12s%10.3f ms\n", "total", (double)total / 1e6);
}

struct trace {
    const struct timeline *timeline;
    const cls_session *session;
};

static void put_track(FILE *out, enum track track, const char *name) {
    fprintf(out, "{\"ph\": \"M\", \"pid\": 1, \"tid\": %d, \"name\": \"thread_name\", ", track);
    fputs("\"args\": {\"name\": ", out);
    cli_put_json_string(out, name);
    fputs("}}", out);
}

static void put_span(FILE *out, enum track track, const struct span *span, uint64_t origin) {
    fprintf(out, ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"ts\": %.3f, \"dur\": %.3f, ", track,
            (double)(span->start - origin) / 1e3, (double)(span->end - span->start) / 1e3);
    if (span->bytes)
        fprintf(out, "\"args\": {\"bytes\": %" PRIu64 "}, ", span->bytes);
    fputs("\"name\": ", out);
    cli_put_json_string(out, span->name);
    fputc('}', out);
}

static cls_status put_trace(FILE *out, const char *path, const void *argument) {
    const struct trace *trace = argument;
    const struct timeline *timeline = trace->timeline;
    size_t count;
    const struct span *spans = spans_of(timeline, &count);
    if (!count || timeline->spans.failed)
        return fail_no_memory();
    fputs("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n", out);
    put_track(out, TRACK_CLIENT, "clserve run");
    fputs(",\n", out);
    put_track(out, TRACK_DEVICE, cls_session_device(trace->session)->name);
    for (const struct span *span = spans; span < spans + count; span++) {
        put_span(out, TRACK_CLIENT, span, spans[0].start);
        /* The device's clock is its own, so its span is placed by its end, which the client saw. */
        uint64_t spent = timeline->device.ended - timeline->device.started;
        if (holds_launch(timeline, span))
            put_span(out, TRACK_DEVICE,
                     &(struct span){timeline->kernel,
                                    span->end - LESSER(spent, span->end - span->start), span->end},
                     spans[0].start);
    }
    fputs("\n]}\n", out);
    return CLS_OK;
}

cls_status timeline_write(const struct timeline *timeline, const cls_session *session,
                          const char *path) {
    return file_replace(path, put_trace, &(struct trace){timeline, session});
}

void timeline_release(struct timeline *timeline) {
    buffer_release(&timeline->spans);
}
