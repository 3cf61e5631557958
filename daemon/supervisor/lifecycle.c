/* The supervisor from start to exit: signals, reloading and cleaning up. */
#include "lifecycle.h"

#include "daemon/supervisor/access/access.h"
#include "daemon/supervisor/config/certificate.h"
#include "daemon/supervisor/config/confinement.h"
#include "daemon/supervisor/jobs/jobs.h"
#include "daemon/supervisor/room/foreign.h"
#include "daemon/supervisor/room/holdings.h"
#include "daemon/supervisor/room/idle.h"
#include "daemon/supervisor/room/room.h"
#include "daemon/supervisor/sessions/cache.h"
#include "daemon/supervisor/sessions/drivers.h"
#include "daemon/supervisor/sessions/endings.h"
#include "daemon/supervisor/sessions/fairness.h"
#include "daemon/supervisor/sessions/peer.h"
#include "daemon/supervisor/sessions/spares.h"
#include "daemon/supervisor/sessions/usage.h"
#include "daemon/supervisor/sessions/waiting.h"
#include "daemon/supervisor/sessions/worker.h"
#include "gateway.h"
#include "linger.h"
#include "listener.h"
#include "private.h"
#include "service.h"
#include "stopping.h"

#include <sys/resource.h>

static const struct supervisor_hooks hooks = {
    .queries =
        {
#define QUERY(name, ...) [OP_##name] = query_##name,
#include "protocol/wire/messages/table.def"
        },
    .record_job = jobs_record,
    .peer_lost = jobs_lose_peer,
    .plan_room = room_plan,
    .has_room_for_context = holdings_have_room_for_context,
    .note_full = holdings_note_full,
    .hear_gauge = foreign_hear,
    .sleep_by_force = idle_sleep_by_force,
    .go_on_stopping = stopping_proceed_soon,
};

static const struct config_source *config_source;

static cls_status check_options(const struct config *config, struct error *error) {
    return fairness_check(config, error) ? error->code : confinement_check(config, error);
}

static void adopt(struct supervisor *supervisor, struct config *fresh) {
    config_keep_fixed(fresh, &supervisor->config);
    struct config old = supervisor->config;
    supervisor->config = *fresh;
    *fresh = old;
    log_set_level(supervisor->config.log_level);
    access_configure(&supervisor->users);
    gateway_retire();
    if (!supervisor->devices.probing) {
        spares_stop(supervisor); /* they were started under the old options */
        sessions_warm_up(supervisor);
    }
    LIST_EACH (struct peer, peer, &supervisor->peers, node)
        peer_recheck(peer);
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node)
        usage_update_limits(session);
    room_plan(supervisor, true);
    admission_run(supervisor);
    jobs_configure();
    cache_configure();
}

static void reload(struct supervisor *supervisor) {
    struct config fresh;
    struct fingerprint fingerprint;
    struct error error;
    service_notify("RELOADING=1");
    if (config_load(&fresh, config_source, &error) || check_options(&fresh, &error) ||
        (listeners_use_tls(supervisor) && certificate_prepare(&fresh, &fingerprint, &error))) {
        log_line(LEVEL_ERROR, "not reloaded, so the old configuration stays: %s", error.text);
        service_notify("READY=1\nSTATUS=The last reload failed; see the log");
    } else {
        adopt(supervisor, &fresh);
        log_line(LEVEL_INFO, "reloaded the configuration");
        service_notify("READY=1\nSTATUS=");
    }
    config_release(&fresh);
}

static void on_signal(uv_signal_t *handle, int signal) {
    struct supervisor *supervisor = handle->data;
    if (private_forward(signal))
        return;
    if (signal == SIGHUP) {
        if (!supervisor->stopping)
            reload(supervisor);
        return;
    }
    double seconds = supervisor->stopping ? 0 : supervisor->config.drain_seconds;
    log_line(LEVEL_INFO, "stopping; running kernels have %g s to end", seconds);
    supervisor_stop(supervisor, seconds);
}

/* Each client costs a descriptor and each worker four. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void close_handle(uv_handle_t *handle, void *unused) {
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void release(struct supervisor *supervisor) {
    jobs_release(supervisor);
    LIST_EACH (struct peer, peer, &supervisor->greeting, node)
        peer_close(peer);
    LIST_EACH (struct peer, peer, &supervisor->peers, node)
        peer_close(peer);
    gateways_close();
    directory_release();
    uv_walk(supervisor->loop, close_handle, NULL);
    uv_run(supervisor->loop, UV_RUN_DEFAULT);
    uv_loop_close(supervisor->loop);
    private_release();
    endings_release();
    sessions_release(supervisor);
    devices_release(&supervisor->devices);
    users_release(&supervisor->users);
    config_release(&supervisor->config);
}

static cls_status prepare(struct supervisor *supervisor, char **command, struct error *error) {
    const struct config *config = &supervisor->config;
    if (check_options(config, error) || confinement_init(config, error) ||
        access_init(&supervisor->users, error))
        return error->code;
    return command ? private_start(supervisor, command, error) : listeners_open(supervisor, error);
}

static void start_serving(struct supervisor *supervisor, bool has_command) {
    raise_descriptor_limit(); /* after the command has inherited the usual one */
    log_line(LEVEL_INFO, "sandbox: %s", confinement_describe(&supervisor->config));
    access_configure(&supervisor->users);
    devices_probe(supervisor);
    if (!supervisor->is_private) {
        token_pin_users(&supervisor->config);
        endings_load(supervisor);
        sleep_load(supervisor);
        room_plan(supervisor, false);
        jobs_start(supervisor);
    }
    if (supervisor->is_on_demand)
        linger_start(supervisor, !has_command);
    else if (!has_command)
        service_start(supervisor->loop);
}

int supervisor_run(struct config *config, const struct config_source *source, char **command) {
    static struct supervisor supervisor;
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    uv_signal_t handles[COUNT_OF(signals)];
    if (!(supervisor.loop = uv_default_loop())) {
        log_line(LEVEL_ERROR, "cannot start: out of memory or descriptors");
        config_release(config);
        return 1;
    }
    supervisor.hooks = &hooks;
    supervisor.users = (struct users){.loop = supervisor.loop, .config = &supervisor.config};
    supervisor.config = *config;
    supervisor.is_private = source->private_daemon;
    supervisor.is_on_demand = source->on_demand;
    config_source = source;
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        uv_signal_init(supervisor.loop, &handles[i]);
        handles[i].data = &supervisor;
        uv_signal_start(&handles[i], on_signal, signals[i]);
    }
    stopping_init(&supervisor);
    room_init(&supervisor);
    sessions_init(&supervisor);

    struct error error;
    if (prepare(&supervisor, command, &error)) {
        log_line(LEVEL_ERROR, "%s", error.text);
        if (!supervisor.exit_status)
            supervisor.exit_status = 1;
        supervisor_stop(&supervisor, 0);
    } else {
        start_serving(&supervisor, command != NULL);
    }
    uv_run(supervisor.loop, UV_RUN_DEFAULT);
    release(&supervisor);
    return supervisor.exit_status;
}
