/* Ties a process group's life to a pipe. The supervisor holds both ends, and each is set to send
 * the group SIGKILL when the other closes. */
#include "lifeline.h"

#include "common/base/list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct lifeline {
    struct list node;
    uv_process_t *process;
    uv_exit_cb on_exit;
    int ends[2];
};

static struct list lifelines;

static void destroy(struct lifeline *lifeline) {
    list_remove(&lifeline->node);
    close(lifeline->ends[0]);
    close(lifeline->ends[1]);
    free(lifeline);
}

static void on_exit_of_child(uv_process_t *process, int64_t status, int signal) {
    LIST_EACH (struct lifeline, lifeline, &lifelines, node) {
        if (lifeline->process == process) {
            uv_exit_cb on_exit = lifeline->on_exit;
            destroy(lifeline);
            on_exit(process, status, signal);
            return;
        }
    }
}

cls_status lifeline_spawn(uv_loop_t *loop, uv_process_t *process, uv_process_options_t options,
                          struct error *error) {
    struct lifeline *lifeline = malloc(sizeof *lifeline);
    if (lifeline)
        *lifeline = (struct lifeline){.process = process, .on_exit = options.exit_cb};
    if (!lifeline || pipe2(lifeline->ends, O_CLOEXEC)) {
        free(lifeline);
        return error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", options.file,
                         strerror(errno));
    }
    options.exit_cb = on_exit_of_child;
    options.flags |= UV_PROCESS_DETACHED;
    int problem = uv_spawn(loop, process, &options);
    if (problem) {
        destroy(lifeline);
        return error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", options.file,
                         uv_strerror(problem));
    }
    for (int i = 0; i < 2; i++) {
        fcntl(lifeline->ends[i], F_SETOWN, -process->pid);
        fcntl(lifeline->ends[i], F_SETSIG, SIGKILL);
        fcntl(lifeline->ends[i], F_SETFL, O_ASYNC);
    }
    list_append(&lifelines, &lifeline->node);
    return CLS_OK;
}
