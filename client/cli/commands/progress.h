/* Moves the command's arrays to and from the device. */
#pragma once

#include "client/cli/formats/data.h"

/* These wait, with a progress bar if they take long and stderr is a terminal.
 * `queue` may be NULL. */
cls_status data_upload(const struct data *data, cls_array *array, cls_queue *queue,
                       const char *label);
/* Fills `data`, which is zeroed or is released first; only its `fields` stay. */
cls_status data_download(struct data *data, cls_array *array, cls_queue *queue, const char *label);
