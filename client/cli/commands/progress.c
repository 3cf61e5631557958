/* Moves the command's arrays to and from the device, with a progress bar for long transfers. */
#include "progress.h"
#include "client/cli/formats/data.h"
#include "client/core/core.h"
#include "common/os/clock.h"

#include <unistd.h>

#define FIRST_DRAW_SECONDS 0.3
#define REDRAW_SECONDS 0.1
#define BAR_WIDTH 30

static void draw(const char *verb, const char *label, double done, double total, double seconds) {
    int filled = (int)(BAR_WIDTH * done / total);
    fprintf(stderr, "\r\033[K%s %.12s [", verb, label);
    for (int i = 0; i < BAR_WIDTH; i++)
        fputc(i < filled ? '#' : '.', stderr);
    fprintf(stderr, "] %3.0f%% %.0f MB/s", 100 * done / total, done / seconds / 1e6);
}

static cls_status follow(cls_event *event, cls_status (*wait)(cls_event *, double),
                         const char *verb, const char *label, uint64_t bytes) {
    uint64_t start = clock_now();
    double limit = cli_connect_options.timeout, seconds = 0;
    bool drawn = false;
    while (bytes && isatty(STDERR_FILENO) && (!limit || seconds < limit) &&
           wait(event, drawn ? REDRAW_SECONDS : FIRST_DRAW_SECONDS) && !cls_event_is_done(event)) {
        seconds = (double)(clock_now() - start) / 1e9;
        draw(verb, label, (double)cls_event_progress(event), (double)bytes, seconds);
        drawn = true;
    }
    if (drawn)
        fputs("\r\033[K", stderr);
    cls_status status = wait(event, CLS_FOREVER);
    cls_event_destroy(event);
    return status;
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
    return status ? status
                  : follow(event, queue ? cls_event_wait : cls_event_wait_sent, "sending", label,
                           data->type.bytes);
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
    return follow(event, cls_event_wait, "fetching", label, data->type.bytes);
}
