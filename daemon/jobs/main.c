/* clserve-job: takes its task from the supervisor and does it. */
#include "daemon/common/sandbox.h"
#include "daemon/common/store.h"
#include "helper.h"
#include "resuming.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CLOSING_SECONDS 10

static const struct task {
    const char *name;
    cls_status (*perform)(struct helper *, struct error *);
    bool has_client, has_worker;
    int input_mode, output_mode; /* as for open(2) */
} tasks[] = {
    {"record", record_job, true, true, O_RDWR | O_CREAT | O_EXCL, O_WRONLY | O_CREAT | O_EXCL},
    {"play", play_job, false, true, O_RDONLY, O_WRONLY},
    {"serve", serve_results, true, false, O_RDONLY, O_RDONLY},
};

static bool connection_init(struct connection *connection, int fd) {
    socket_stream_init(&connection->socket, fd, fd == JOB_CONTROL_FD);
    return link_init(&connection->link, &connection->socket.stream, MAX_FRAME_BYTES);
}

static bool open_file(int folder, const char *name, int mode, int *fd) {
    *fd = openat(folder, name, mode | O_NOFOLLOW | O_CLOEXEC, 0600);
    return *fd >= 0 || (errno == ENOENT && !(mode & O_CREAT));
}

static cls_status open_files(struct helper *helper, const struct task *task, struct error *error) {
    int folder = spool_open_job(JOB_SPOOL_FD, helper->setup->id, !helper->stored);
    if (folder < 0 || !open_file(folder, SPOOL_REQUESTS, task->input_mode, &helper->requests) ||
        !open_file(folder, SPOOL_RESULTS, task->output_mode, &helper->results) ||
        !open_file(folder, SPOOL_PRINTED, task->output_mode, &helper->printed))
        return spool_fail(error, helper->stored ? "open the job's files" : "store a job");
    close(folder);
    return CLS_OK;
}

static cls_status run(struct helper *helper, const struct task *task, struct error *error) {
    struct message message;
    if (!connection_init(&helper->supervisor, JOB_CONTROL_FD) ||
        !connection_init(&helper->client, task->has_client ? JOB_CLIENT_FD : -1) ||
        !connection_init(&helper->worker, task->has_worker ? JOB_WORKER_FD : -1))
        _exit(1);
    if (link_receive_until(&helper->supervisor.link, &message, NEVER, error))
        return error->code;
    static struct kept_message *setup, *stored;
    if (!(setup = message_keep(&message)))
        return error_no_memory(error);
    helper->setup = &setup->message.as.job_setup;
    if (helper->setup->stored.size) {
        if (!(stored = message_keep(&(struct message){.frame = helper->setup->stored})))
            return error_no_memory(error);
        helper->stored = &stored->message.as.job_stored;
    }
    const struct msg_confinement *policy = helper->setup->confinement;
    if (*helper->setup->cache_dir && chdir(helper->setup->cache_dir))
        return spool_fail(error, "enter the user's cache");
    store_configure(helper->setup->store);
    if (open_files(helper, task, error) || (policy && sandbox_enter(policy, error)))
        return error->code;
    /* A supervisor that died before PR_SET_PDEATHSIG took hold does not answer. */
    if (supervisor_call(helper, OP_ping, &(struct msg_ping){0}, error))
        return error->code;
    return task->perform(helper, error);
}

int main(int argc, char **argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    const struct task *task = NULL;
    for (size_t i = 0; i < COUNT_OF(tasks) && argc == 2; i++)
        if (!strcmp(argv[1], tasks[i].name))
            task = &tasks[i];
    if (!task || fcntl(JOB_SPOOL_FD, F_GETFD) < 0) {
        fputs("clserve-job is started by clserved, not by hand\n", stderr);
        return 2;
    }
    static struct helper helper;
    struct error error, ignored;
    if (!run(&helper, task, &error))
        _exit(0);
    struct msg_error fatal = error_to_message(&error, true);
    if (task->has_client) {
        client_stop_resuming(&helper);
        link_send(&helper.client.link, OP_error, 0, &fatal);
        link_flush_until(&helper.client.link, clock_after(CLOSING_SECONDS), &ignored);
    }
    connection_send(&helper.supervisor, OP_error, 0, &fatal, &ignored);
    _exit(1);
}
