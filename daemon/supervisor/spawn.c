/* Starts a worker's process, in an environment that shows it one driver and one user's cache. */
#include "paths.h"
#include "user.h"
#include "worker.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ENVIRONMENT 256

/* What drivers read. Anything else, such as a token, stays away from workers. */
static const char *const inherited[] = {
    "PATH=", "LD_LIBRARY_PATH=", "CUDA_", "NVIDIA_", "POCL_", "ASAN_OPTIONS=", "UBSAN_OPTIONS=",
};

struct environment {
    char *items[MAX_ENVIRONMENT + 1];
    size_t count;
    bool failed;
};

/* The first value for a name counts. */
static void add(struct environment *environment, const char *setting) {
    size_t name_size = strcspn(setting, "=") + 1;
    for (size_t i = 0; i < environment->count; i++)
        if (!strncmp(environment->items[i], setting, name_size))
            return;
    char *copy = environment->count < MAX_ENVIRONMENT ? strdup(setting) : NULL;
    if (copy)
        environment->items[environment->count++] = copy;
    else
        environment->failed = true;
}

static void fill(struct environment *environment, const struct driver *driver, const char *cache) {
    /* ocl-icd reads the first, and the Khronos and NVIDIA loaders the second. */
    add(environment, path_format("OCL_ICD_VENDORS=%s", driver->library).text);
    add(environment, path_format("OCL_ICD_FILENAMES=%s", driver->library).text);
    /* Tells clserve's own ICD, if it is loaded all the same, to offer no platform. */
    add(environment, "CLSERVE_WORKER=1");
    static const char *const in_cache[] = {"HOME", "TMPDIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR",
                                           "CUDA_CACHE_PATH"};
    for (size_t i = 0; i < COUNT_OF(in_cache); i++)
        add(environment, path_format("%s=%s", in_cache[i], cache).text);
    for (char **setting = environ; *setting; setting++)
        for (size_t i = 0; i < COUNT_OF(inherited); i++)
            if (!strncmp(*setting, inherited[i], strlen(inherited[i])))
                add(environment, *setting);
    add(environment, "PATH=/usr/bin:/bin"); /* PoCL runs ld */
}

cls_status worker_spawn(struct worker *worker, int control, int output, uv_exit_cb on_exit,
                        struct msg_setup *setup, struct error *error) {
    static struct path cache;
    cache = path_format("%s/%s%s", paths_cache_dir(&worker->supervisor->config).text,
                        worker->user ? "user-" : "probe", worker->user ? worker->user->name : "");
    setup->cache_dir = cache.text;
    cls_status status = paths_make_dir(cache.text, 0700, error);

    struct environment environment = {0};
    fill(&environment, worker->driver, cache.text);
    struct path program = paths_program("clserve-worker");
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = output},
        {.flags = UV_INHERIT_FD, .data.fd = output},
        [WORKER_CONTROL_FD] = {.flags = UV_INHERIT_FD, .data.fd = control}};
    uv_process_options_t options = {.exit_cb = on_exit,
                                    .file = program.text,
                                    .args = (char *[]){"clserve-worker", NULL},
                                    .env = environment.items,
                                    .flags = UV_PROCESS_DETACHED, /* its own process group */
                                    .stdio_count = COUNT_OF(stdio),
                                    .stdio = stdio};
    if (!status && environment.failed)
        status = error_no_memory(error);
    int problem = status ? 0 : uv_spawn(worker->supervisor->loop, &worker->process, &options);
    if (problem)
        status = error_set(error, CLS_E_SYSTEM, "the daemon cannot start %s: %s", program.text,
                           uv_strerror(problem));
    while (environment.count)
        free(environment.items[--environment.count]);
    return status;
}
