/* clserve devices */
#include "client/cli/support/cli.h"

#include <inttypes.h>

static void print_json(const cls_device *device, bool chosen) {
    const struct {
        const char *key, *value;
    } texts[] = {{"name", device->name},
                 {"type", device->type},
                 {"vendor", device->vendor},
                 {"platform", device->platform},
                 {"version", device->version},
                 {"driver", device->driver},
                 {"extensions", device->extensions}};
    printf("  {\"index\": %zu, \"default\": %s", device->index, chosen ? "true" : "false");
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        printf(", \"%s\": ", texts[i].key);
        cli_put_json_string(stdout, texts[i].value);
    }
    printf(", \"compute_units\": %zu, \"max_group_size\": %zu, \"memory\": %" PRIu64
           ", \"max_allocation\": %" PRIu64 ", \"local_memory\": %" PRIu64 "}",
           device->compute_units, device->max_group_size, device->memory, device->max_allocation,
           device->local_memory);
}

static void print_line(const cls_device *device, bool chosen) {
    printf("%zu%c ", device->index, chosen ? '*' : ' ');
    cli_put_text(stdout, device->type, false);
    printf("  ");
    cli_put_text(stdout, device->name, false);
    printf("  %.1f GiB, %zu compute units, ", (double)device->memory / (1 << 30),
           device->compute_units);
    cli_put_text(stdout, device->platform, false);
    printf("\n");
}

static int devices_main(int argc, char **argv) {
    bool json = cli_wants_json(argc, argv);
    cls_devices *devices;
    cls_status status = cls_devices_list(&cli_connect_options, &devices);
    if (status)
        return cli_report(status);
    for (size_t i = 0; i < cls_devices_count(devices); i++) {
        const cls_device *device = cls_devices_get(devices, i);
        if (json)
            fputs(i ? ",\n" : "[\n", stdout);
        (json ? print_json : print_line)(device, device == cls_devices_chosen(devices));
    }
    if (json)
        puts("\n]");
    cls_devices_destroy(devices);
    return EXIT_OK;
}

const struct cli_command command_devices = {
    "devices", "list the daemon's devices",
    "usage: clserve devices [--json]\n\n"
    "Lists the daemon's devices. A * marks the one that other commands would use.\n",
    devices_main, ASKS_DAEMON | TAKES_DEVICE};
