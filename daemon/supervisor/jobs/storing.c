/* The supervisor's own use of the spool: taking it over, and changes made in the thread pool. */
#include "storing.h"

#include "daemon/supervisor/access/account_id.h"
#include "daemon/supervisor/config/paths.h"
#include "helper.h"
#include "job.h"
#include "queries.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* How long the helpers of a daemon that was just killed get to die, in all, before it goes on
 * without its jobs. */
#define HELPERS_GRACE_MS 3000
#define HELPERS_POLL_MS 5

#define RETRY_MS 2000

/* A change to the spool, which runs in the thread pool. */
struct disk_task {
    uv_work_t work;
    struct job *job;
    enum job_action action;
    enum job_stop stop;
    bool is_first; /* the job has no state yet */
    cls_status status;
    struct kept_message *stored;
    struct error error;
};

static cls_status load_job(const char *name, struct error *error) {
    char id[MAX_JOB_ID_BYTES + 1];
    size_t size = strcspn(name, ".");
    snprintf(id, sizeof id, "%.*s", (int)size, name);
    bool partial = !strcmp(name + size, SPOOL_PARTIAL);
    if (size >= sizeof id || !job_id_is_valid(id) || (name[size] && !partial))
        return CLS_OK;
    struct kept_message *stored = NULL;
    cls_status status = partial ? CLS_OK : spool_load(jobs.spool, id, &stored, error);
    if (status) {
        log_line(LEVEL_WARNING, "job %s is left as it is: %s", id, error->text);
        return status == CLS_E_MEMORY ? status : CLS_OK;
    }
    struct user *user =
        stored ? user_by_id(&jobs.supervisor->users, stored->message.as.job_stored.user) : NULL;
    struct job *job = user || partial ? job_create(id, user) : NULL;
    if (!job) {
        message_destroy(stored);
        return error_no_memory(error);
    }
    if (partial) {
        job->action = ACTION_REMOVE;
        return CLS_OK;
    }
    account_id_pin_user(&jobs.supervisor->config, user->id);
    job_set_stored(job, stored);
    job->unsettled = spool_is_unsettled(jobs.spool, job_about(job));
    return CLS_OK;
}

static int compare_jobs(const void *left, const void *right) {
    const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;
    uint64_t first = a->stored ? job_about(a)->submitted : 0,
             second = b->stored ? job_about(b)->submitted : 0;
    return (first > second) - (first < second);
}

static cls_status sort_jobs(struct error *error) {
    struct buffer order = {0};
    LIST_EACH (struct job, job, &jobs.all, node)
        buffer_append(&order, (const void *)&job, sizeof(struct job *));
    struct job **items = (struct job **)(void *)order.data;
    size_t count = order.size / sizeof(struct job *);
    if (count)
        qsort((void *)items, count, sizeof(struct job *), compare_jobs);
    for (size_t i = 0; i < count; i++) {
        list_remove(&items[i]->node);
        list_append(&jobs.all, &items[i]->node);
    }
    cls_status status = order.failed ? error_no_memory(error) : CLS_OK;
    buffer_release(&order);
    return status;
}

static cls_status load_jobs(const char *path, struct error *error) {
    DIR *folder = opendir(path);
    if (!folder)
        return spool_fail(error, "list its jobs");
    cls_status status = CLS_OK;
    for (const struct dirent *entry; !status && (entry = readdir(folder));)
        status = load_job(entry->d_name, error);
    closedir(folder);
    if (!status)
        status = sort_jobs(error);
    if (status)
        LIST_EACH (struct job, job, &jobs.all, node)
            job_destroy(job);
    return status;
}

/* No child inherits the file's lock, so it ends with the daemon. The folder's lock is shared with
 * the helpers, so it ends when the last of them can no longer write. */
static cls_status lock_spool(const char *path, struct error *error) {
    static int grace_ms = HELPERS_GRACE_MS;
    jobs.lock = openat(jobs.spool, ".lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool own = jobs.lock >= 0 && !lockf(jobs.lock, F_TLOCK, 0);
    for (; own && flock(jobs.spool, LOCK_EX | LOCK_NB); grace_ms -= own ? HELPERS_POLL_MS : 0)
        if ((own = errno == EWOULDBLOCK && grace_ms > 0))
            poll(NULL, 0, HELPERS_POLL_MS);
    if (own)
        return CLS_OK;
    if (errno != EWOULDBLOCK)
        return spool_fail(error, "lock its jobs");
    return error_set(error, CLS_E_BUSY,
                     "another daemon has the jobs in %s; ask that one, or give this one its own "
                     "--state-dir",
                     path);
}

/* A new spool must outlast a power cut as its jobs do. */
static cls_status create_spool(const char *path, struct error *error) {
    if (paths_make_dir(path, 0700, error))
        return error->code;
    static const char *const above[] = {"..", "../.."};
    for (size_t i = 0; i < COUNT_OF(above); i++) {
        int fd = open(path_format("%s/%s", path, above[i]).text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0) {
            fsync(fd);
            close(fd);
        }
    }
    return CLS_OK;
}

cls_status jobs_open(struct supervisor *supervisor, bool create, struct error *error) {
    if (jobs.closing)
        return error_set(error, CLS_E_UNREACHABLE, "the daemon is stopping");
    if (jobs.open)
        return CLS_OK;
    jobs_init(supervisor);
    struct path path = path_format("%s/jobs", paths_state_dir(&supervisor->config).text);
    if (access(path.text, F_OK) && errno == ENOENT) {
        if (!create)
            return CLS_OK;
        if (create_spool(path.text, error))
            return error->code;
    }
    if ((jobs.spool = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set(error, CLS_E_SYSTEM, "the daemon cannot open %s: %s", path.text,
                         strerror(errno));
    if (lock_spool(path.text, error) || load_jobs(path.text, error)) {
        close(jobs.spool);
        if (jobs.lock >= 0)
            close(jobs.lock);
        return error->code;
    }
    jobs.open = true;
    jobs_wake();
    return CLS_OK;
}

static void do_tidy(uv_work_t *work) {
    struct disk_task *task = work->data;
    const char *id = task->job->id;
    task->status = task->action == ACTION_REMOVE
                       ? spool_remove(jobs.spool, id, &task->error)
                       : spool_settle(jobs.spool, id, task->stop, &task->stored, &task->error);
}

static void take_settled(struct job *job, struct kept_message *stored) {
    enum job_state before = job->state;
    job_set_stored(job, stored);
    job->unsettled = false;
    if (job->action == ACTION_CANCEL && job->state >= JOB_DONE)
        job->action = ACTION_NONE;
    if (!job->action)
        job->stop = STOP_INTERRUPTED;
    const char *message = job_about(job)->message;
    if (job->state != before)
        log_line(LEVEL_INFO, "job %s: %s%s%s", job->id,
                 job->state == JOB_QUEUED ? "interrupted; it will run again"
                                          : job_state_name(job->state),
                 *message ? ": " : "", message);
    job_tell_waiters(job, false, NULL);
}

static void retry_later(struct job *job, const char *why) {
    log_line(LEVEL_WARNING, "job %s: %s", job->id, why);
    job->tidy_after = uv_now(jobs.supervisor->loop) + RETRY_MS;
}

static void on_tidied(uv_work_t *work, int unused) {
    struct disk_task *task = work->data;
    struct job *job = task->job;
    job->in_pool = false;
    jobs.in_pool--;
    if (task->stored) {
        take_settled(job, task->stored);
    } else if (!task->status) {
        job_destroy(job);
    } else if (task->status == CLS_E_NOT_FOUND || task->status == CLS_E_PROTOCOL ||
               task->status == CLS_E_UNSUPPORTED) {
        log_line(LEVEL_WARNING, "job %s is left as it is: %s", job->id, task->error.text);
        job_destroy(job);
    } else {
        retry_later(job, task->error.text);
        job_tell_waiters(job, false, &task->error);
    }
    free(task);
    jobs_wake();
}

static bool start_task(struct job *job, struct disk_task model, uv_work_cb work,
                       uv_after_work_cb after) {
    struct disk_task *task = malloc(sizeof *task);
    if (!task)
        return false;
    *task = model;
    task->work.data = task;
    task->job = job;
    job->in_pool = true;
    jobs.in_pool++;
    uv_queue_work(jobs.supervisor->loop, &task->work, work, after);
    return true;
}

void job_tidy(struct job *job) {
    if (!start_task(job, (struct disk_task){.action = job->action, .stop = job->stop}, do_tidy,
                    on_tidied))
        retry_later(job, "out of memory");
}

static void do_store(uv_work_t *work) {
    struct disk_task *task = work->data;
    task->status = task->is_first ? spool_commit(jobs.spool, &task->stored, &task->error)
                                  : spool_update(jobs.spool, &task->stored->message.as.job_stored,
                                                 &task->error);
}

static void on_stored(uv_work_t *work, int unused) {
    struct disk_task *task = work->data;
    struct job *job = task->job;
    job->in_pool = false;
    jobs.in_pool--;
    /* A final state is read from the disk only after the job's inputs are deleted, so that nobody
     * sees a finished job that still has inputs. */
    if (task->status || job_has_ended(task->stored->message.as.job_stored.job))
        message_destroy(task->stored);
    else
        job_set_stored(job, task->stored);
    job_helper_stored(job, task->is_first, task->status ? &task->error : NULL);
    free(task);
    jobs_wake();
}

cls_status job_store(struct job *job, const struct msg_job_stored *stored, struct error *error) {
    if (job->in_pool)
        return error_set(error, CLS_E_BUSY, "the job's state is being written");
    struct disk_task model = {.is_first = !job->stored,
                              .stored = message_create(OP_job_stored, stored)};
    if (model.stored && start_task(job, model, do_store, on_stored))
        return CLS_OK;
    message_destroy(model.stored);
    return error_no_memory(error);
}
