/* Moves the command's arrays to and from the device. */
#pragma once

#include "client/cli/formats/data.h"

/* Waits show a progress bar if they take long and stderr is a terminal. `queue` may be NULL. */

/* Waits until the bytes have been taken or, on a queue of the caller's, until the device has them.
 */
cls_status data_upload(const struct data *data, cls_array *array, cls_queue *queue,
                       const char *label);
/* Shows the rest of those uploads. Call it when the next step would wait for them anyway. Their
 * failures are left to what uses the arrays. */
void data_follow_uploads(void);
/* Starts to fill `data`, which is zeroed or is released first; only its `fields` stay. It must then
 * last until the download has been awaited, or the session is closed. */
cls_status data_begin_download(struct data *data, cls_array *array, cls_queue *queue,
                               cls_event **event);
/* Destroys the event. */
cls_status data_await_download(const struct data *data, cls_event *event, const char *label);
