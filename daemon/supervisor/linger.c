/* Ends a daemon that was started on demand, once it is no longer needed.
 *
 * A relay holds the lock on SOCKET.lock while it connects, or starts a daemon. The daemon takes
 * that lock before it decides to leave, and keeps it until it has gone. So no connection is left in
 * the backlog, and the next daemon finds the jobs unlocked. */
#include "linger.h"

#include "daemon/supervisor/config/paths.h"
#include "daemon/supervisor/jobs/jobs.h"
#include "listener.h"
#include "stopping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define TICK_MS 250
#define TOUCH_MS (UINT64_C(3600) * 1000)

static struct {
    uv_timer_t timer, touch_timer;
    uint64_t worked_at; /* on the loop's clock */
    uint64_t last_session;
    bool leaves;
    int lock;
} linger = {.lock = -1};

static bool has_work(const struct supervisor *supervisor) {
    const struct sessions *sessions = &supervisor->sessions;
    struct job_counts jobs = jobs_count(NULL);
    bool has_sessions = !list_empty(&sessions->waiting) || !list_empty(&sessions->admitted);
    /* A named session that sleeps alone is saved, and the next daemon finds it. */
    LIST_EACH (struct session, session, &sessions->sleeping, node)
        has_sessions |= session->peer || session->link_was_lost || !sleep_can_be_saved(session) ||
                        !*session->name;
    bool had_a_session = sessions->last_id != linger.last_session;
    return has_sessions || had_a_session || jobs.queued || jobs.running;
}

bool linger_is_over(const struct supervisor *supervisor) {
    uint64_t idle_ms = uv_now(supervisor->loop) - linger.worked_at;
    return supervisor->is_on_demand && !has_work(supervisor) &&
           idle_ms >= milliseconds(supervisor->config.linger_seconds);
}

static void release_lock(void) {
    if (linger.lock >= 0)
        close(linger.lock);
    linger.lock = -1;
}

/* False if the folder is gone, and with it the socket. */
static bool try_lock(const struct supervisor *supervisor) {
    const char *socket = listeners_first_url(supervisor) + strlen("unix://");
    linger.lock = open(path_format("%s.lock", socket).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (linger.lock < 0)
        return errno != ENOENT;
    if (flock(linger.lock, LOCK_EX | LOCK_NB))
        release_lock();
    return true;
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->data;
    if (has_work(supervisor)) {
        linger.worked_at = uv_now(supervisor->loop);
        linger.last_session = supervisor->sessions.last_id;
    }
    bool has_clients = !list_empty(&supervisor->greeting) || !list_empty(&supervisor->peers);
    if (supervisor->stopping) {
        uv_timer_stop(timer);
    } else if (!linger.leaves || has_clients || !linger_is_over(supervisor)) {
        release_lock();
    } else if (linger.lock >= 0 || !try_lock(supervisor)) {
        log_line(LEVEL_INFO, "leaving, with no session or job left");
        supervisor_stop(supervisor, 0);
    } else {
        /* One more turn of the loop accepts whoever connected before that. */
        uv_timer_start(timer, on_tick, linger.lock >= 0 ? 1 : TICK_MS, TICK_MS);
    }
}

/* An installation over ssh removes the releases whose list of files is a month old. */
static void mark_release_in_use(uv_timer_t *timer) {
    utimensat(AT_FDCWD, paths_program("../../SHA256SUMS").text, NULL, 0);
}

void linger_start(struct supervisor *supervisor, bool leaves) {
    uv_timer_init(supervisor->loop, &linger.touch_timer);
    uv_timer_start(&linger.touch_timer, mark_release_in_use, 0, TOUCH_MS);
    linger.leaves = leaves;
    linger.worked_at = uv_now(supervisor->loop);
    uv_timer_init(supervisor->loop, &linger.timer);
    linger.timer.data = supervisor;
    uv_timer_start(&linger.timer, on_tick, TICK_MS, TICK_MS);
}
