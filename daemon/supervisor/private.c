/* A daemon that lives as long as one command. */
#include "private.h"

#include "daemon/supervisor/config/paths.h"
#include "listener.h"
#include "stopping.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uv_process_t child;
static bool running;
/* Not under TMPDIR, which can be too long for a socket's path. */
static char folder[] = "/tmp/clserve-XXXXXX";
static bool folder_made;

static void on_exit_of_child(uv_process_t *process, int64_t status, int signal) {
    struct supervisor *supervisor = process->data;
    running = false;
    supervisor->exit_status = signal ? 128 + signal : (int)status;
    supervisor_stop(supervisor, 0);
}

static cls_status listen_privately(struct supervisor *supervisor, struct error *error) {
    if (supervisor->config.listen.count && !supervisor->is_on_demand)
        return listeners_open(supervisor, error);
    if (!(folder_made = mkdtemp(folder)))
        return error_set(error, CLS_E_SYSTEM, "cannot create %s: %s", folder, strerror(errno));
    return listener_open(supervisor, path_format("unix://%s/socket", folder).text, error);
}

cls_status private_start(struct supervisor *supervisor, char **command, struct error *error) {
    if (listen_privately(supervisor, error))
        return error->code;
    setenv("CLSERVE_URL", listeners_first_url(supervisor), 1);
    uv_stdio_container_t stdio[3];
    for (int fd = 0; fd < 3; fd++)
        stdio[fd] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
    uv_process_options_t options = {.exit_cb = on_exit_of_child,
                                    .file = command[0],
                                    .args = command,
                                    .stdio_count = 3,
                                    .stdio = stdio};
    int problem = uv_spawn(supervisor->loop, &child, &options);
    child.data = supervisor;
    running = !problem;
    if (running)
        return CLS_OK;
    supervisor->exit_status = problem == UV_ENOENT ? 127 : 126;
    return error_set(error, CLS_E_SYSTEM, "cannot run %s: %s", command[0], uv_strerror(problem));
}

bool private_forward(int signal) {
    /* The terminal has sent Ctrl-C to the command already. */
    bool from_terminal = signal == SIGINT && (tcgetpgrp(STDIN_FILENO) == getpgrp() ||
                                              tcgetpgrp(STDERR_FILENO) == getpgrp());
    if (running && !from_terminal)
        uv_process_kill(&child, signal);
    return running;
}

void private_release(void) {
    if (folder_made)
        rmdir(folder);
}
