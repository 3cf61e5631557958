/* Ties a process group's life to a pipe. The supervisor holds both ends, and each is set to send
 * the group SIGKILL when the other closes. */
#include "tether.h"

#include "protocol/list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct tether {
    struct list node;
    uv_process_t *process;
    uv_exit_cb on_exit;
    int ends[2];
};

static struct list tethers;

static void destroy(struct tether *tether) {
    list_remove(&tether->node);
    close(tether->ends[0]);
    close(tether->ends[1]);
    free(tether);
}

static void on_exit_of_child(uv_process_t *process, int64_t status, int signal) {
    LIST_EACH (struct tether, tether, &tethers, node) {
        if (tether->process == process) {
            uv_exit_cb on_exit = tether->on_exit;
            destroy(tether);
            on_exit(process, status, signal);
            return;
        }
    }
}

cls_status tether_spawn(uv_loop_t *loop, uv_process_t *process, uv_process_options_t options,
                        struct error *error) {
    struct tether *tether = malloc(sizeof *tether);
    if (tether)
        *tether = (struct tether){.process = process, .on_exit = options.exit_cb};
    if (!tether || pipe2(tether->ends, O_CLOEXEC)) {
        free(tether);
        return error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", options.file,
                         strerror(errno));
    }
    options.exit_cb = on_exit_of_child;
    options.flags |= UV_PROCESS_DETACHED;
    int problem = uv_spawn(loop, process, &options);
    if (problem) {
        destroy(tether);
        return error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", options.file,
                         uv_strerror(problem));
    }
    for (int i = 0; i < 2; i++) {
        fcntl(tether->ends[i], F_SETOWN, -process->pid);
        fcntl(tether->ends[i], F_SETSIG, SIGKILL);
        fcntl(tether->ends[i], F_SETFL, O_ASYNC);
    }
    list_append(&tethers, &tether->node);
    return CLS_OK;
}
