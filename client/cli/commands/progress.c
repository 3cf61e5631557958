/* Moves the command's arrays to and from the device, with a progress bar for long transfers. */
#include "progress.h"
#include "client/cli/formats/data.h"
#include "client/core/core.h"
#include "common/os/clock.h"

#include <unistd.h>

#define FIRST_DRAW_SECONDS 0.3
#define REDRAW_SECONDS 0.1
#define BAR_WIDTH 30
#define MAX_UNSENT 64

struct transfer {
    cls_event *event;
    const char *verb, *label;
    uint64_t bytes, start;
};

/* Uploads whose last bytes the library has copied, and has yet to send. */
static struct transfer unsent[MAX_UNSENT];
static size_t unsent_count;

static void draw(const struct transfer *transfer, double seconds) {
    double done = (double)cls_event_progress(transfer->event), total = (double)transfer->bytes;
    int filled = (int)(BAR_WIDTH * done / total);
    fprintf(stderr, "\r\033[K%s %.12s [", transfer->verb, transfer->label);
    for (int i = 0; i < BAR_WIDTH; i++)
        fputc(i < filled ? '#' : '.', stderr);
    fprintf(stderr, "] %3.0f%% %.0f MB/s", 100 * done / total, done / seconds / 1e6);
}

static void follow(const struct transfer *transfer, cls_status (*wait)(cls_event *, double)) {
    cls_event *event = transfer->event;
    double limit = cli_connect_options.timeout, seconds = 0;
    bool drawn = false;
    while (transfer->bytes && isatty(STDERR_FILENO) && (!limit || seconds < limit) &&
           wait(event, drawn ? REDRAW_SECONDS : FIRST_DRAW_SECONDS) && !cls_event_is_done(event)) {
        seconds = (double)(clock_now() - transfer->start) / 1e9;
        draw(transfer, seconds);
        drawn = true;
    }
    if (drawn)
        fputs("\r\033[K", stderr);
}

cls_status data_upload(const struct data *data, cls_array *array, cls_queue *queue,
                       const char *label) {
    cls_view view = data_view(data);
    cls_event *event, *start = NULL;
    /* On a socket, a write of up to 16 MiB that can start at once is sent inside the call, where
     * no bar can follow it. One that waits for an event is sent in the background. */
    bool gated = isatty(STDERR_FILENO) && data->type.bytes > MIB;
    if (gated && cls_event_create(session_of(array), &start))
        return thread_error()->code;
    cls_order *order =
        CLS_OPTIONS(cls_order, .queue = queue, .after = &start, .after_count = gated);
    cls_status status = cls_enqueue_write(array, 0, &view, order, &event);
    if (gated && !status)
        status = cls_event_signal(start, 0);
    cls_event_destroy(start);
    if (status)
        return status;
    struct transfer upload = {event, "sending", label, data->type.bytes, clock_now()};
    cls_status (*wait)(cls_event *, double) = queue ? cls_event_wait : cls_event_wait_sent;
    follow(&upload, wait);
    status = wait(event, CLS_FOREVER);
    if (!status && gated && cls_event_progress(event) < upload.bytes && unsent_count < MAX_UNSENT)
        unsent[unsent_count++] = upload;
    else
        cls_event_destroy(event);
    return status;
}

void data_follow_uploads(void) {
    for (size_t i = 0; i < unsent_count; i++) {
        follow(&unsent[i], cls_event_wait);
        cls_event_destroy(unsent[i].event);
    }
    unsent_count = 0;
}

cls_status data_begin_download(struct data *data, cls_array *array, cls_queue *queue,
                               cls_event **event) {
    uint64_t shape[CLS_MAX_DIMS];
    for (size_t i = 0; i < cls_array_ndim(array); i++)
        shape[i] = cls_array_shape(array)[i];
    char *fields = data->fields;
    data->fields = NULL;
    data_release(data);
    cls_status status = data_init(data, cls_array_dtype(array), cls_array_ndim(array), shape);
    data->fields = fields;
    cls_view view = data_view(data);
    return status
               ? status
               : cls_enqueue_read(array, 0, &view, CLS_OPTIONS(cls_order, .queue = queue), event);
}

cls_status data_await_download(const struct data *data, cls_event *event, const char *label) {
    follow(&(struct transfer){event, "fetching", label, data->type.bytes, clock_now()},
           cls_event_wait);
    cls_status status = cls_event_wait(event, CLS_FOREVER);
    cls_event_destroy(event);
    return status;
}
