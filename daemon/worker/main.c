/* clserve-worker: one process for one session at a time, of one user on one OpenCL platform. The
 * supervisor starts it with a socket on WORKER_CONTROL_FD. */
#include "common/base/allocate.h"
#include "common/os/clock.h"
#include "common/os/shared_memory.h"
#include "control.h"
#include "daemon/common/sandbox.h"
#include "daemon/common/store.h"
#include "daemon/worker/checker/checker.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/link/connection.h"
#include "daemon/worker/link/staging.h"
#include "daemon/worker/memory/gauge.h"
#include "daemon/worker/memory/pin.h"
#include "daemon/worker/memory/pool.h"
#include "daemon/worker/memory/quota.h"
#include "daemon/worker/memory/residence.h"
#include "daemon/worker/requests/kept.h"
#include "daemon/worker/snapshot/suspend.h"
#include "daemon/worker/trial/trial.h"
#include "kernels/run/blas.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A sleeping thread takes some 50 us to wake. A GPU's own driver spins for as long as a kernel
 * runs; on a CPU device, a spin takes a core from the kernels. */
#define GPU_SPIN (4 * MILLISECOND)
#define CPU_SPIN (100 * MICROSECOND)

static request_handler *const handlers[OP_COUNT] = {
#define REQUEST(name, ...) [OP_##name] = handle_##name,
#include "protocol/wire/messages/table.def"
};

static bool shed_memory(struct session *session, uint64_t now, uint64_t *next) {
    return pool_shed(session, now, next) || swap_tidy(session, now, next);
}

static const struct session_hooks hooks = {
    .move_storage = quota_move,
    .shed_memory = shed_memory,
    .admit = residence_admit,
    .mark_written = kept_mark_written,
    .receive = connection_receive,
    .flush = connection_flush,
    .proceed = control_proceed,
    .is_paused = connection_is_paused,
    .quiet_ring = connection_quiet_ring,
    .arm = connection_arm,
    .disarm = connection_disarm,
    .woken = connection_woken,
    .hear_supervisor = control_hear,
    .send_fatal_error = connection_send_fatal_error,
};

static struct session session;
static struct socket_stream control;
static struct link supervisor;

static void join_layers(void) {
    static const struct backend driver;
    static struct quota quota;
    static struct pool pool;
    static struct swap swap;
    static struct staging staging;
    static struct suspension suspension = {.pocket = -1, .client = -1};
    static struct attachment attachment = {.session = &session};
    static struct connection connection = {.session = &session, .handlers = handlers};
    session.hooks = hooks;
    session.backend = &driver;
    session.supervisor = &supervisor;
    session.client = &connection.link;
    session.quota = &quota;
    session.pool = &pool;
    session.staging = &staging;
    session.attachment = &attachment;
    session.connection = &connection;
    session.swap = &swap;
    session.suspension = &suspension;
    swap_init(&swap);
    attachment_init(&attachment);
    connection_init(&connection);
    socket_stream_init(&connection.socket, -1, false);
}

static cls_status choose_backend(const struct msg_setup *setup, struct error *error) {
    if (!setup->is_checker)
        return CLS_OK;
    session.backend = &checker_backend;
    return checker_init(error);
}

static cls_status open_platform(const struct msg_setup *setup, struct error *error) {
    if (setup->without_driver) {
        platform_open_without_driver(&session.platform, setup);
        return CLS_OK;
    }
    return choose_backend(setup, error) ? error->code
                                        : platform_open(&session.platform, setup, error);
}

static cls_status expect(enum op op, struct message *message, struct error *error) {
    if (link_receive_until(&supervisor, message, NEVER, error))
        return error->code;
    return message->op == op ? CLS_OK
                             : error_set(error, CLS_E_PROTOCOL, "expected %s", op_name(op));
}

static cls_status tell(enum op op, const void *body, struct error *error) {
    link_send(&supervisor, op, 0, body);
    return link_flush_until(&supervisor, NEVER, error);
}

static cls_status report_devices(struct error *error) {
    struct msg_device devices[MAX_PLATFORM_DEVICES];
    for (size_t i = 0; i < session.platform.count; i++)
        devices[i] = session.platform.devices[i].about;
    return tell(OP_device_list,
                &(struct msg_device_list){.devices = {devices, session.platform.count}}, error);
}

/* The wheel has CLBlast beside this program, in a folder that the sandbox's account may be unable
 * to enter. */
static void hold_own_clblast(void) {
    static char name[32];
    char path[PATH_MAX] = "";
    if (!realpath("/proc/self/exe", path))
        return;
    int folder = open(dirname(path), O_PATH | O_CLOEXEC);
    int fd = openat(folder, OWN_CLBLAST, O_PATH | O_CLOEXEC);
    close(folder);
    if (fd < 0)
        return;
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    blas_use_library(name);
}

static cls_status enter(const struct msg_setup *setup, struct error *error) {
    void *report;
    int fd = socket_stream_take(&control);
    if (memfd_map(fd, sizeof *session.report, &report, error))
        return error->code;
    close(fd);
    session.report = report;
    hold_own_clblast();
    if (chdir(setup->cache_dir))
        return error_set(error, CLS_E_SYSTEM, "cannot enter the compiler's cache %s: %s",
                         setup->cache_dir, strerror(errno));
    store_configure(setup->store);
    return CLS_OK;
}

static cls_status report_trial(const struct msg_setup *setup, struct error *error) {
    struct buffer cause = {0}, fix = {0};
    trial_run(setup, &cause, &fix);
    return tell(OP_trial_result, &(struct msg_trial_result){buffer_text(&cause), buffer_text(&fix)},
                error);
}

/* A broken driver can give the same codes, so the vendor's own count must agree. */
static bool is_for_lack_of_memory(const struct error *error) {
    uint64_t free_bytes;
    return error->opencl && gauge_free_memory(session.device, &free_bytes) &&
           free_bytes < 2 * device_context_bytes(&session.device->about);
}

/* Does all that can be done before a client is known. */
static cls_status warm_up(const struct msg_setup *setup, struct error *error) {
    session.device = platform_find(&session.platform, setup->device, error);
    if (!session.device)
        return error->code;
    bool is_cpu = !strcmp(session.device->about.type, "cpu");
    uint64_t spin = is_cpu ? CPU_SPIN : GPU_SPIN;
    if (setup->spin_us >= 0)
        spin = (uint64_t)setup->spin_us * MICROSECOND;
    if (loop_init(&session.loop, spin, is_cpu, error) || print_init(&session, error))
        return error->code;
    if (context_init_default(&session, error) || queues_init(&session, error) ||
        staging_init(&session, error)) {
        session.report->found_device_full = !is_cpu && is_for_lack_of_memory(error);
        return error->code;
    }
    if (is_cpu && session.platform.id && !session.backend->watches_memory)
        session.platform.devices[session.device->place].maps_in_place =
            pin_try_mapping(session.context);
    session.attachment->may_be_kept = setup->may_be_kept;
    session.attachment->permanent_objects = objects_alive();
    return tell(OP_done, &(struct msg_done){0}, error);
}

static cls_status run(struct error *error) {
    struct message message;
    if (expect(OP_setup, &message, error) || enter(&message.as.setup, error))
        return error->code;
    if (message.as.setup.trial)
        return report_trial(&message.as.setup, error);
    if (platform_confine(message.as.setup.confinement, error) ||
        open_platform(&message.as.setup, error))
        return error->code;
    if (message.as.setup.probe)
        return report_devices(error);
    if (warm_up(&message.as.setup, error))
        return error->code;
    loop_run(&session);
}

int main(void) {
    /* A supervisor that dies before this line has closed the control socket instead. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    if (fcntl(WORKER_CONTROL_FD, F_SETFD, FD_CLOEXEC)) {
        fputs("clserve-worker is started by clserved, not by hand\n", stderr);
        return 2;
    }
    socket_stream_init(&control, WORKER_CONTROL_FD, true);
    if (!link_init(&supervisor, &control.stream, MAX_FRAME_BYTES))
        return 1;
    join_layers();
    struct error error;
    if (run(&error))
        session_end(&session, &error);
    /* Drivers' exit handlers are slow, and some hang. */
    _exit(0);
}
