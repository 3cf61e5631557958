/* clserve devices */
#include "client/cli/doctor/direct.h"
#include "local.h"

#include <inttypes.h>

struct listing {
    bool json, has_headings;
    const char *url; /* of the devices that come next */
    size_t count;
};

static void print_json(const char *url, const cls_device *device, bool chosen) {
    const struct {
        const char *key, *value;
    } texts[] = {{"name", device->name},
                 {"type", device->type},
                 {"vendor", device->vendor},
                 {"platform", device->platform},
                 {"version", device->version},
                 {"driver", device->driver},
                 {"extensions", device->extensions},
                 {"url", url}};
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

static void print_device(struct listing *listing, const char *url, const cls_device *device,
                         bool chosen) {
    if (listing->json) {
        fputs(listing->count ? ",\n" : "[\n", stdout);
        print_json(url, device, chosen);
    } else {
        if (listing->has_headings && url != listing->url) {
            fputs(listing->count ? "\n" : "", stdout);
            cli_put_text(stdout, url, false);
            fputs("\n", stdout);
        }
        print_line(device, chosen);
    }
    listing->url = url;
    listing->count++;
}

static void print_daemon(struct listing *listing, const struct daemon *daemon) {
    if (!daemon->devices) {
        cli_note("%s", daemon->failure.text);
        return;
    }
    const cls_device *chosen = cls_devices_chosen(daemon->devices), *device;
    for (size_t i = 0; (device = cls_devices_get(daemon->devices, i)); i++)
        print_device(listing, daemon->options.url, device, device == chosen);
}

static void print_local(struct listing *listing) {
    static const char url[] = LOCAL_DRIVERS;
    static struct direct direct;
    if (!local_find_drivers(&direct.survey)) {
        cli_note("leaving out %s: a machine's own drivers can be listed only on Linux", url);
        return;
    }
    direct_try_drivers(&direct);
    if (!direct.survey.count)
        cli_note("leaving out %s: this machine has no OpenCL driver", url);
    for (size_t i = 0, index = 0; i < direct.survey.count; i++) {
        const struct surveyed_driver *driver = &direct.survey.drivers[i];
        if (driver->fault.code)
            cli_note("leaving out this machine's %s: %s", driver->library, driver->fault.text);
        for (size_t j = 0; j < driver->devices.count; j++) {
            cls_device device = device_from_message(&driver->devices.items[j]);
            device.index = index++;
            print_device(listing, url, &device, false);
        }
    }
    direct_release(&direct);
}

static int devices_main(int argc, char **argv) {
    struct listing listing = {.json = cli_wants_json(argc, argv)};
    struct daemons daemons;
    cls_status status = daemons_ask(&daemons, &cli_connect_options);
    listing.has_headings = daemons.is_list;
    for (size_t i = 0; i < daemons.list.count; i++)
        print_daemon(&listing, &daemons.items[i]);
    if (!status && daemons.list.has_local)
        print_local(&listing);
    if (listing.json && listing.count)
        puts("\n]");
    cli_report(status);
    daemons_release(&daemons);
    return listing.count ? EXIT_OK : EXIT_FAILED;
}

const struct cli_command command_devices = {
    "devices", "list the daemon's devices",
    "usage: clserve devices [--json]\n\n"
    "Lists the daemon's devices. A * marks the one that other commands would use.\n"
    "--url A,B,local lists those of several daemons, and this machine's own.\n",
    devices_main, ASKS_DAEMON | TAKES_DEVICE | TAKES_URL_LIST};
