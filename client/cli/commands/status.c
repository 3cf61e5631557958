/* Fetches the daemon's status and lays it out as tables. */
#include "status.h"

#include "client/core/core.h"

#include <inttypes.h>
#include <string.h>

cls_status status_fetch(bool brief, struct kept_message **reply) {
    struct settings settings;
    cls_status status = settings_init(&settings, &cli_connect_options);
    if (!status)
        status = supervisor_ask(&settings, OP_status, &(struct msg_status){brief}, OP_daemon_status,
                                settings_deadline(&settings), reply);
    settings_release(&settings);
    return status;
}

/* A name that someone else chose, cut or padded to the column. */
static void put_cell(FILE *out, const char *text, int width) {
    char cell[64];
    snprintf(cell, sizeof cell, "%-*.*s ", width, width, *text ? text : "-");
    cli_put_text(out, cell, false);
}

static double mebibytes(uint64_t bytes) {
    return (double)bytes / (1 << 20);
}

/* `earlier_us` is UINT64_MAX for something new. */
static void put_time(FILE *out, uint64_t device_us, uint64_t earlier_us, uint64_t between_ms) {
    fprintf(out, "%10.3f ", (double)device_us / 1e6);
    if (between_ms && earlier_us <= device_us)
        fprintf(out, "%4.0f%% ", (double)(device_us - earlier_us) / 10 / (double)between_ms);
    else if (between_ms)
        fprintf(out, "%5s ", "-");
}

struct view {
    FILE *out;
    const struct msg_daemon_status *now, *before;
    uint64_t between_ms;
    const char *busy; /* the heading of the column that only `top` has */
};

static void print_devices(const struct view *view) {
    fprintf(
        view->out,
        "DEVICE SESSIONS WAITING ASLEEP  USED MiB CONTEXTS   OTHERS   ALL MiB   DEVICE s %sNAME\n",
        view->busy);
    for (size_t i = 0; i < view->now->devices.count; i++) {
        const struct msg_device_status *device = &view->now->devices.items[i];
        fprintf(view->out, "%6" PRIu64 " %8" PRIu64 " %7" PRIu64 " %6" PRIu64 " ", device->index,
                device->sessions, device->waiting, device->sleeping);
        fprintf(view->out, "%9.0f %8.0f %8.0f %9.0f ", mebibytes(device->memory_used),
                mebibytes(device->context_memory), mebibytes(device->foreign_memory),
                mebibytes(device->memory));
        put_time(view->out, device->device_us,
                 i < view->before->devices.count ? view->before->devices.items[i].device_us
                                                 : UINT64_MAX,
                 view->between_ms);
        cli_put_text(view->out, device->name, false);
        fputc('\n', view->out);
    }
}

static void print_users(const struct view *view) {
    fprintf(view->out,
            "\nUSER         WEIGHT SESSIONS WAITING JOBS  USED MiB  HOST MiB   DEVICE s %s\n",
            view->busy);
    for (size_t i = 0; i < view->now->users.count; i++) {
        const struct msg_user_status *user = &view->now->users.items[i];
        uint64_t earlier = UINT64_MAX;
        for (size_t j = 0; j < view->before->users.count; j++)
            if (!strcmp(view->before->users.items[j].name, user->name))
                earlier = view->before->users.items[j].device_us;
        put_cell(view->out, user->name, 12);
        fprintf(view->out, "%6g %8" PRIu64 " %7" PRIu64 " %4" PRIu64 " %9.0f %9.0f ",
                number_to_real(user->weight), user->sessions, user->waiting, user->jobs,
                mebibytes(user->memory_used), mebibytes(user->host_memory_used));
        put_time(view->out, user->device_us, earlier, view->between_ms);
        fputc('\n', view->out);
    }
}

static void print_sessions(const struct view *view) {
    fprintf(view->out,
            "\n   SESSION USER         STATE      DEV  AGE s IDLE s  USED MiB  HOST MiB  DISK MiB  "
            "SWAP s"
            "   DEVICE s %sNAME         CLIENT       KERNEL\n",
            view->busy);
    for (size_t i = 0; i < view->now->sessions.count; i++) {
        const struct msg_session_status *session = &view->now->sessions.items[i];
        uint64_t earlier = UINT64_MAX;
        for (size_t j = 0; j < view->before->sessions.count; j++)
            if (view->before->sessions.items[j].id == session->id)
                earlier = view->before->sessions.items[j].device_us;
        char state[48];
        if (session->position)
            snprintf(state, sizeof state, "queue #%" PRIu64, session->position);
        else
            snprintf(state, sizeof state, "%.20s", session->state);
        fprintf(view->out, "%10" PRIu64 " ", session->id);
        put_cell(view->out, session->user, 12);
        put_cell(view->out, state, 10);
        fprintf(view->out, "%3" PRIu64 " %6" PRIu64 " %6" PRIu64 " ", session->device,
                session->age_ms / 1000, session->idle_ms / 1000);
        fprintf(view->out, "%9.0f %9.0f %9.0f %7.1f ", mebibytes(session->memory_used),
                mebibytes(session->swapped_to_host), mebibytes(session->swapped_to_disk),
                (double)session->swap_us / 1e6);
        put_time(view->out, session->device_us, earlier, view->between_ms);
        put_cell(view->out, session->name, 12);
        put_cell(view->out, session->client, 12);
        cli_put_text(view->out, *session->kernel ? session->kernel : "-", false);
        fputs(session->saved ? " (saved)" : "", view->out);
        fputs(session->low_priority ? " (low priority)\n" : "\n", view->out);
        if (*session->note) {
            fprintf(view->out, "%11s", "");
            cli_put_text(view->out, session->note, false);
            fputc('\n', view->out);
        }
    }
}

void status_print(FILE *out, const struct msg_daemon_status *status,
                  const struct msg_daemon_status *before) {
    static const struct msg_daemon_status nothing;
    uint64_t between =
        before && status->uptime_ms > before->uptime_ms ? status->uptime_ms - before->uptime_ms : 0;
    struct view view = {out, status, before ? before : &nothing, between, between ? " BUSY " : ""};
    fputs("clserved ", out);
    cli_put_text(out, status->version, false);
    fprintf(out, ", up %" PRIu64 " s, %" PRIu64 " sessions so far%s\nsandbox: ",
            status->uptime_ms / 1000, status->sessions_started,
            status->administrator ? "" : "; only your own details are shown");
    cli_put_text(out, *status->sandbox ? status->sandbox : "none", false);
    fputs("\n\n", out);
    print_devices(&view);
    print_users(&view);
    if (status->sessions.count)
        print_sessions(&view);
}
