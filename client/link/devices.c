/* Lists the daemon's devices. */
#include "devices.h"

#include "channel.h"
#include "parking.h"

#include <stdlib.h>

cls_device device_from_message(const struct msg_device *about) {
    return (cls_device){.index = about->index,
                        .name = about->name,
                        .type = about->type,
                        .vendor = about->vendor,
                        .platform = about->platform,
                        .version = about->version,
                        .driver = about->driver,
                        .extensions = about->extensions,
                        .platform_index = about->platform_index,
                        .compute_units = about->compute_units,
                        .max_group_size = about->max_group_size,
                        .memory = about->memory,
                        .max_allocation = about->max_allocation,
                        .local_memory = about->local_memory};
}

/* A session often follows, so the connection is left for it. */
static cls_status ask_for_list(const cls_connect_options *options, struct kept_message **list) {
    struct settings settings;
    struct channel channel;
    cls_status status = settings_init(&settings, options);
    if (!status) {
        status = channel_ask(&channel, &settings, OP_devices,
                             &(struct msg_devices){settings.options.device}, OP_device_list,
                             settings_deadline(&settings), list);
        if (!status)
            channel_park(&channel, &settings, *list);
        channel_close(&channel);
    }
    settings_release(&settings);
    return status;
}

static void destroy_list(struct kept_message *list) {
    parking_clear(list);
    message_destroy(list);
}

cls_status cls_devices_list(const cls_connect_options *options, cls_devices **devices) {
    struct kept_message *list = NULL;
    *devices = NULL;
    cls_status status = ask_for_list(options, &list);
    if (status)
        return status;
    field_list_device found = list->message.as.device_list.devices;
    if (list->message.as.device_list.chosen >= found.count)
        status = fail(CLS_E_PROTOCOL, "the daemon chose a device that it does not list");
    else if (!(*devices = malloc(sizeof **devices + found.count * sizeof(cls_device))))
        status = fail_no_memory();
    if (status) {
        destroy_list(list);
        return status;
    }
    **devices = (cls_devices){list, found.count};
    for (size_t i = 0; i < found.count; i++)
        (*devices)->items[i] = device_from_message(&found.items[i]);
    return CLS_OK;
}

size_t cls_devices_count(const cls_devices *devices) {
    return devices->count;
}

const cls_device *cls_devices_get(const cls_devices *devices, size_t index) {
    return index < devices->count ? &devices->items[index] : NULL;
}

const cls_device *cls_devices_chosen(const cls_devices *devices) {
    return &devices->items[devices->list->message.as.device_list.chosen];
}

void cls_devices_destroy(cls_devices *devices) {
    if (devices)
        destroy_list(devices->list);
    free(devices);
}
