/* clserve metrics: the status as Prometheus text. */
#include "common/base/text.h"
#include "protocol/wire/bounds.h"
#include "status.h"

#include <inttypes.h>
#include <string.h>

struct metric {
    const char *name, *help;
    size_t offset; /* of a uint in its record */
    double scale;
};

#define OF_DAEMON(field) offsetof(struct msg_daemon_status, field)
#define OF_DEVICE(field) offsetof(struct msg_device_status, field)
#define OF_USER(field) offsetof(struct msg_user_status, field)
#define OF_SESSION(field) offsetof(struct msg_session_status, field)

static const struct metric daemon_metrics[] = {
    {"uptime_seconds", "Time since the daemon started.", OF_DAEMON(uptime_ms), 1e-3},
    {"sessions_started_total", "Sessions admitted.", OF_DAEMON(sessions_started), 1},
    {"sessions_failed_total", "Sessions that a crash, a limit or a command ended.",
     OF_DAEMON(sessions_failed), 1},
};

static const struct metric device_metrics[] = {
    {"device_memory_bytes", "The device's memory.", OF_DEVICE(memory), 1},
    {"device_memory_used_bytes", "Memory that sessions' arrays hold.", OF_DEVICE(memory_used), 1},
    {"device_context_bytes", "Memory that workers' contexts are reckoned to hold.",
     OF_DEVICE(context_memory), 1},
    {"device_foreign_bytes", "Memory that other programs are known to hold.",
     OF_DEVICE(foreign_memory), 1},
    {"device_swapped_host_bytes", "Its arrays that are in host memory.", OF_DEVICE(swapped_to_host),
     1},
    {"device_swapped_disk_bytes", "Its arrays that are on disk.", OF_DEVICE(swapped_to_disk), 1},
    {"device_swap_seconds_total", "Time spent moving its arrays.", OF_DEVICE(swap_us), 1e-6},
    {"device_spares", "Workers that wait for a session.", OF_DEVICE(spares), 1},
    {"device_sleeping_sessions", "Sessions that sleep.", OF_DEVICE(sleeping), 1},
    {"device_sessions", "Sessions on the device.", OF_DEVICE(sessions), 1},
    {"device_waiting_sessions", "Clients that wait for a turn.", OF_DEVICE(waiting), 1},
    {"device_busy_seconds_total", "Time with work on the device.", OF_DEVICE(device_us), 1e-6},
};

static const struct metric user_metrics[] = {
    {"user_sessions", "The user's sessions.", OF_USER(sessions), 1},
    {"user_waiting_sessions", "The user's clients that wait for a turn.", OF_USER(waiting), 1},
    {"user_jobs", "The user's queued and running jobs.", OF_USER(jobs), 1},
    {"user_device_memory_bytes", "Device memory that the user holds.", OF_USER(memory_used), 1},
    {"user_host_memory_bytes", "Host memory of the user's workers.", OF_USER(host_memory_used), 1},
    {"user_device_seconds_total", "Device time charged to the user.", OF_USER(device_us), 1e-6},
};

static const struct metric session_metrics[] = {
    {"session_device_bytes", "Its arrays that are on a device.", OF_SESSION(memory_used), 1},
    {"session_swapped_host_bytes", "Its arrays that are in host memory.",
     OF_SESSION(swapped_to_host), 1},
    {"session_swapped_disk_bytes", "Its arrays that are on disk.", OF_SESSION(swapped_to_disk), 1},
    {"session_idle_seconds", "Time since it last had work.", OF_SESSION(idle_ms), 1e-3},
    {"session_swap_seconds_total", "Time spent moving its arrays.", OF_SESSION(swap_us), 1e-6},
};

static void print_heading(const struct metric *metric) {
    printf("# HELP clserve_%s %s\n# TYPE clserve_%s %s\n", metric->name, metric->help, metric->name,
           strstr(metric->name, "_total") ? "counter" : "gauge");
}

/* `labels` is all up to the value of the last label, `text`; NULL for no labels. */
static void print_sample(const struct metric *metric, const void *record, const char *labels,
                         const char *text) {
    printf("clserve_%s", metric->name);
    if (labels) {
        char clean[256];
        snprintf(clean, sizeof clean, "%s", text);
        text_clean(clean, strlen(clean), false);
        printf("{%s=\"", labels);
        for (const char *at = clean; *at; at++)
            printf("%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        printf("\"}");
    }
    uint64_t value;
    memcpy(&value, (const char *)record + metric->offset, sizeof value);
    printf(" %.15g\n", (double)value * metric->scale);
}

/* With two labels: `kind`, whose value is `number`, and `label`. */
static void print_numbered(const struct metric *metric, const void *record, const char *kind,
                           uint64_t number, const char *label, const char *text) {
    char labels[64];
    snprintf(labels, sizeof labels, "%s=\"%" PRIu64 "\",%s", kind, number, label);
    print_sample(metric, record, labels, text);
}

static void print_metrics(const struct msg_daemon_status *status) {
    for (size_t i = 0; i < COUNT_OF(daemon_metrics); i++) {
        print_heading(&daemon_metrics[i]);
        print_sample(&daemon_metrics[i], status, NULL, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(device_metrics); i++) {
        print_heading(&device_metrics[i]);
        for (size_t j = 0; j < status->devices.count; j++) {
            const struct msg_device_status *device = &status->devices.items[j];
            print_numbered(&device_metrics[i], device, "device", device->index, "name",
                           device->name);
        }
    }
    for (size_t i = 0; i < COUNT_OF(user_metrics); i++) {
        print_heading(&user_metrics[i]);
        for (size_t j = 0; j < status->users.count; j++)
            print_sample(&user_metrics[i], &status->users.items[j], "user",
                         status->users.items[j].name);
    }
    for (size_t i = 0; i < COUNT_OF(session_metrics); i++) {
        print_heading(&session_metrics[i]);
        for (size_t j = 0; j < status->sessions.count; j++) {
            const struct msg_session_status *session = &status->sessions.items[j];
            print_numbered(&session_metrics[i], session, "session", session->id, "user",
                           session->user);
        }
    }
}

static int metrics_main(int argc, char **argv) {
    cli_next_option(argc, argv, "", NULL);
    if (optind < argc)
        cli_usage_error("metrics takes no arguments");
    struct kept_message *reply;
    cls_status status = status_fetch(false, &reply);
    if (status)
        return cli_report(status);
    print_metrics(&reply->message.as.daemon_status);
    message_destroy(reply);
    return EXIT_OK;
}

const struct cli_command command_metrics = {
    "metrics", "print the status for Prometheus",
    "usage: clserve metrics\n\n"
    "Prints the figures of devices, users and sessions in Prometheus's text format.\n",
    metrics_main, ASKS_DAEMON};
