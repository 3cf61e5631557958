/* Keeps swap files within their limits. */
#include "host.h"

#include "common/base/text.h"
#include "daemon/supervisor/sessions/worker.h"

#include <stdlib.h>

/* For a manifest, which holds up to 32 MiB of a remote session's last replies. */
#define MANIFEST_BYTES (48 * MIB)
/* This part of the machine's memory is left to everything else. */
#define PARTS_LEFT_FREE 10
/* A worker counts its own bytes, and a file system's blocks come to a little more. */
#define TOLERANCE (256 * MIB)

static uint64_t machine_memory(void) {
    uint64_t constrained = uv_get_constrained_memory();
    return constrained ? LESSER(constrained, uv_get_total_memory()) : uv_get_total_memory();
}

static uint64_t host_limit(const struct config *config) {
    return config->swap_host_bytes ? config->swap_host_bytes : machine_memory() / 2;
}

static uint64_t spare_memory(void) {
    static const char key[] = "MemAvailable:";
    struct buffer text = {0};
    buffer_read_file(&text, "/proc/meminfo", MIB);
    const char *line = strstr(buffer_text(&text), key);
    uint64_t available = line ? strtoull(line + strlen(key), NULL, 10) * KIB : 0;
    buffer_release(&text);
    return available - LESSER(available, machine_memory() / PARTS_LEFT_FREE);
}

static bool is_writing(const struct session *session) {
    bool is_shedding = false;
    for (size_t i = 0; i < session->usage.share_count; i++)
        is_shedding |= session->usage.shares[i].holding.is_shedding;
    return is_shedding || session->rest.phase == PHASE_SUSPENDING;
}

/* What has been allowed and not yet written. */
static uint64_t promised_to(const struct session *session) {
    uint64_t allowed = is_writing(session) ? session->worker->report->swap.allowed[TIER_HOST] : 0;
    allowed = LESSER(allowed, session->files.host_allowance);
    return allowed - LESSER(allowed, session->files.bytes[TIER_HOST]);
}

/* Copies of arrays that are back on their device are kept only while nobody needs the memory. */
static void reclaim_copies(struct session *session) {
    struct swap_report *report = &session->worker->report->swap;
    bool has_copies = session->files.bytes[TIER_HOST] > report->away[TIER_HOST] + MANIFEST_BYTES;
    if (!has_copies || is_writing(session) || session->rest.phase != PHASE_AWAKE ||
        report->allowed[TIER_HOST] <= report->away[TIER_HOST])
        return;
    report->allowed[TIER_HOST] = report->away[TIER_HOST];
    worker_send(session->worker, OP_shed, &(struct msg_shed){.bytes = UINT64_MAX}, -1);
}

void host_allow(struct session *session) {
    struct supervisor *supervisor = session->supervisor;
    uint64_t limit = host_limit(&supervisor->config), used = 0, promised = 0;
    swap_files_send(session);
    SESSIONS_EACH (other, supervisor) {
        if (other->worker)
            swap_files_measure(other);
        used += other->files.bytes[TIER_HOST];
        promised += other != session && other->worker ? promised_to(other) : 0;
    }
    uint64_t room = LESSER(limit - LESSER(limit, used), spare_memory());
    uint64_t asked = usage_device_bytes(session) + MANIFEST_BYTES;
    room -= LESSER(room, promised);
    session->files.host_allowance = session->files.bytes[TIER_HOST] + LESSER(room, asked);
    session->worker->report->swap.allowed[TIER_HOST] = session->files.host_allowance;
    LIST_EACH (struct session, other, &supervisor->sessions.admitted, node)
        if (room < asked && other != session)
            reclaim_copies(other);
}

/* A kernel on a CPU device can write to any of its worker's files. */
static void check_growth(struct session *session, const uint64_t before[TIER_COUNT]) {
    const struct swap_files *files = &session->files;
    uint64_t limits[] = {files->host_allowance,
                         session->supervisor->config.swap_disk_bytes_per_user};
    for (size_t tier = 0; tier < TIER_COUNT; tier++) {
        struct error error;
        if (files->bytes[tier] <= before[tier] || files->bytes[tier] <= limits[tier] + TOLERANCE)
            continue;
        error_format(&error, CLS_E_LIMIT, 0,
                     "the worker wrote %s to a swap file, far past its limit",
                     text_size(files->bytes[tier]).text);
        worker_kill(session->worker, &error);
    }
}

void host_check_files(struct supervisor *supervisor) {
    LIST_EACH (struct session, session, &supervisor->sessions.admitted, node) {
        uint64_t before[] = {session->files.bytes[TIER_HOST], session->files.bytes[TIER_DISK]};
        if (!session->files.were_sent)
            continue;
        swap_files_measure(session);
        check_growth(session, before);
        swap_files_allow_disk(session);
        if (supervisor->config.swap_always)
            host_allow(session);
    }
}
