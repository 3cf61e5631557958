/* The supervisor against workers that say anything: a probe, and then a spare on what it reported.
 * Each has a part of the input, up to SEPARATOR: how it dies, its report, one line of stderr, and
 * the rest on its control socket. */
#include "daemon/supervisor/access/user.h"
#include "daemon/supervisor/child/lifeline.h"
#include "daemon/supervisor/sessions/drivers.h"
#include "daemon/supervisor/sessions/spawn.h"
#include "daemon/supervisor/sessions/worker.h"
#include "fuzz.h"

#include <unistd.h>

static struct bytes script;
static struct worker *starting;
static uv_exit_cb report_exit;
static uint8_t exit_status, exit_signal;

/* These stand in for the real ones, so that no process is started or signalled. */
int uv_kill(int pid, int signal) {
    return 0;
}

cls_status worker_prepare(struct worker *worker, struct msg_setup *setup, struct error *error) {
    return CLS_OK;
}

cls_status worker_spawn(struct worker *worker, const struct child_events *events,
                        struct error *error) {
    struct child_options options = {
        .max_frame = 4 * MIB, .control_fd = WORKER_CONTROL_FD, .captures_output = true};
    starting = worker;
    return child_start(&worker->child, worker->supervisor->loop, &options, events, error);
}

cls_status lifeline_spawn(uv_loop_t *loop, uv_process_t *process, uv_process_options_t options,
                          struct error *error) {
    int control = options.stdio[WORKER_CONTROL_FD].data.fd,
        output = options.stdio[STDERR_FILENO].data.fd;
    struct bytes part = take_until(&script, SEPARATOR);
    report_exit = options.exit_cb;
    exit_status = take_byte(&part);
    exit_signal = take_byte(&part);
    take(&part, starting->report, sizeof *starting->report);
    struct bytes line = take_until(&part, "\n");
    REQUIRE(write(output, line.data, LESSER(line.size, 4 * KIB)) >= 0);
    send(control, part.data, part.size, MSG_DONTWAIT);
    return CLS_OK;
}

static void end_workers(struct supervisor *supervisor) {
    uv_run(supervisor->loop, UV_RUN_NOWAIT);
    LIST_EACH (struct worker, worker, &supervisor->workers, node) {
        report_exit(&worker->child.process, exit_status, exit_signal);
        /* It is freed by the loop's next turn. */
        REQUIRE(!strchr(worker->cause.text, '\x1b'));
    }
}

static void close_handle(uv_handle_t *handle, void *unused) {
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const choices[] = {"", "gpu", "1", "4090", "name"};
    static struct supervisor supervisor;
    supervisor = (struct supervisor){.loop = uv_default_loop(),
                                     .config = {.driver = {(char *[]){"driver"}, 1},
                                                .checker = "",
                                                .driver_seconds = 60,
                                                .spare_seconds = 60,
                                                .spares = 1}};
    script = (struct bytes){bytes, size};
    supervisor.users.own = user_by_id(&supervisor.users, "daemon");
    sessions_init(&supervisor);
    devices_probe(&supervisor);
    end_workers(&supervisor);
    REQUIRE(!supervisor.devices.probing);
    end_workers(&supervisor);

    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct error error;
        const struct device *device =
            devices_choose(&supervisor, &(struct msg_hello){.device = choices[i]}, &error);
        REQUIRE(device ? device->about.index < supervisor.devices.count
                       : error.code == CLS_E_NO_DEVICE);
    }
    REQUIRE(list_empty(&supervisor.workers) && list_empty(&supervisor.sessions.demands));
    uv_walk(supervisor.loop, close_handle, NULL);
    uv_run(supervisor.loop, UV_RUN_DEFAULT);
    devices_release(&supervisor.devices);
    users_release(&supervisor.users);
    return 0;
}
