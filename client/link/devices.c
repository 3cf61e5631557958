/* Lists the daemon's devices. */
#include "devices.h"

#include "channel.h"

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

cls_status cls_devices_list(const cls_connect_options *options, cls_devices **devices) {
    struct settings settings;
    struct kept_message *list = NULL;
    *devices = NULL;
    cls_status status = settings_init(&settings, options);
    if (!status)
        status =
            supervisor_ask(&settings, OP_devices, &(struct msg_devices){settings.options.device},
                           OP_device_list, settings_deadline(&settings), &list);
    settings_release(&settings);
    if (status)
        return status;
    field_list_device found = list->message.as.device_list.devices;
    if (list->message.as.device_list.chosen >= found.count)
        status = fail(CLS_E_PROTOCOL, "the daemon chose a device that it does not list");
    else if (!(*devices = malloc(sizeof **devices + found.count * sizeof(cls_device))))
        status = fail_no_memory();
    if (status) {
        message_destroy(list);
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
        message_destroy(devices->list);
    free(devices);
}
