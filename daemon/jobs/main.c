/* clserve-job: takes its task from the supervisor and does it. */
#include "helper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FAREWELL_SECONDS 10

static const struct task {
    const char *name;
    cls_status (*perform)(struct helper *, struct error *);
    bool has_client, has_worker;
} tasks[] = {
    {"record", record_job, true, true},
    {"play", play_job, false, true},
    {"serve", serve_results, true, false},
};

static bool connection_init(struct connection *connection, int fd) {
    socket_stream_init(&connection->socket, fd, false);
    return link_init(&connection->link, &connection->socket.stream, MAX_FRAME_BYTES);
}

static cls_status run(struct helper *helper, const struct task *task, struct error *error) {
    struct message message;
    if (!connection_init(&helper->supervisor, JOB_CONTROL_FD) ||
        !connection_init(&helper->client, task->has_client ? JOB_CLIENT_FD : -1) ||
        !connection_init(&helper->worker, task->has_worker ? JOB_WORKER_FD : -1))
        _exit(1);
    if (link_receive_until(&helper->supervisor.link, &message, NEVER, error))
        return error->code;
    static struct kept_message *setup;
    if (!(setup = message_keep(&message)))
        return error_no_memory(error);
    helper->setup = &setup->message.as.job_setup;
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
        return 0;
    struct msg_error farewell = error_to_message(&error, true);
    if (task->has_client) {
        link_send(&helper.client.link, OP_error, 0, &farewell);
        link_flush_until(&helper.client.link, clock_after(FAREWELL_SECONDS), &ignored);
    }
    connection_send(&helper.supervisor, OP_error, 0, &farewell, &ignored);
    return 1;
}
