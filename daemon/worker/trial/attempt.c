/* Forks, confines the child as far as an attempt asks, and has it use the driver. */
#include "attempt.h"

#include "daemon/common/report.h"
#include "daemon/common/sandbox.h"
#include "daemon/worker/core/platform.h"
#include "watch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_OPEN_FOLDERS 16
/* Not 0, which a driver may pass to exit when it gives up. */
#define EXIT_YES 77

static bool runs_kernel(cl_device_id device) {
    const char *source = "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }";
    cl_int values[] = {3, 5};
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (!context)
        return false;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (!queue || !memory || !program || clBuildProgram(program, 1, &device, "", NULL, NULL))
        return false;
    cl_kernel kernel = clCreateKernel(program, "twice", NULL);
    return kernel && !clSetKernelArg(kernel, 0, sizeof(cl_mem), &memory) &&
           !clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){2}, NULL, 0, NULL, NULL) &&
           !clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL) &&
           values[0] == 6 && values[1] == 10;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place) {
    if (place->level)
        remove(path);
    return 0;
}

static bool confine(const struct msg_confinement *usual, const struct needs *needs,
                    enum attempt_kind kind) {
    struct error ignored;
    struct msg_confinement policy = *usual;
    policy.readable = needs_widen(needs, NEED_READ, usual->readable);
    policy.writable = needs_widen(needs, NEED_WRITE, usual->writable);
    policy.calls = needs_widen(needs, NEED_CALL, usual->calls);
    policy.landlock &= kind == ATTEMPT_CONFINED;
    policy.seccomp &= kind == ATTEMPT_CONFINED;
    return !platform_confine(&policy, &ignored);
}

static bool use_driver(const struct msg_setup *setup, const struct needs *needs,
                       enum attempt_kind kind, int out) {
    static struct platform platform;
    struct error ignored;
    for (size_t i = 0; i < needs->count; i++)
        if (needs->items[i].granted && needs->items[i].kind == NEED_VARIABLE)
            putenv(needs->items[i].name);
    if (setup->confinement && !confine(setup->confinement, needs, kind))
        return false;
    /* With a cached kernel, the compiler's needs would go unseen. Only probes use this folder. */
    nftw(".", remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (setup->confinement && kind == ATTEMPT_WATCHED)
        watch_start(setup->confinement, out);
    return !platform_open(&platform, setup, &ignored) && setup->trial->place < platform.count &&
           runs_kernel(platform.devices[setup->trial->place].id);
}

static pid_t start_child(const struct msg_setup *setup) {
    pid_t child = fork();
    if (!child) {
        close(WORKER_CONTROL_FD);
        alarm((unsigned)(setup->trial->attempt_ms / 1000 + 1));
    }
    return child;
}

static bool says_yes(pid_t child) {
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == EXIT_YES;
}

bool attempt_works(const struct msg_setup *setup, const struct needs *needs, enum attempt_kind kind,
                   int out) {
    pid_t child = start_child(setup);
    if (!child)
        _exit(use_driver(setup, needs, kind, out) ? EXIT_YES : 1);
    return says_yes(child);
}

bool attempt_is_refused(const struct msg_setup *setup, const char *path, bool writes) {
    pid_t child = start_child(setup);
    if (child)
        return says_yes(child);
    struct error ignored;
    int flags = (writes ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_NOCTTY;
    bool is_refused = !sandbox_enter(setup->confinement, &ignored) && open(path, flags) < 0 &&
                      (errno == EACCES || errno == EISDIR);
    _exit(is_refused ? EXIT_YES : 1);
}
