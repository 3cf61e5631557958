/* A worker's environment and cache folder. */
#include "spawn.h"
#include "cache.h"
#include "daemon/supervisor/config/confinement.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ENVIRONMENT 512
#define MAX_MESSAGE_BYTES (4 * MIB)
/* The cache is the worker's current folder. Once it has left root, it may be unable to reach that
 * by its real path. */
#define CACHE_PATH "/proc/self/cwd"

/* What drivers read. Anything else, such as a token, stays away from workers. */
/* clang-format off */
static const char *const inherited[] = {
    "LD_LIBRARY_PATH", "CUDA_*", "NVIDIA_*", "POCL_*", "ASAN_OPTIONS", "UBSAN_OPTIONS",
    /* AMD. */
    "AMD_*", "GPU_*", "HSA_*", "ROC_*", "ROCR_*",
    /* Intel. */
    "CL_CONFIG_*", "IGC_*", "NEO_*", "NEOReadDebugKeys", "OverrideDefaultFP64Settings", "ZE_*", "ZEX_*",
    /* Mesa. */
    "DRI_PRIME", "GALLIUM_*", "INTEL_DEBUG", "INTEL_FORCE_PROBE", "LP_*", "MESA_*", "RUSTICL_*",
};
/* clang-format on */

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

/* A driver's prefix also matches such names as NVIDIA_API_KEY. */
static bool looks_secret(const char *name) {
    static const char *const words[] = {"KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

static void inherit(struct environment *environment, const char *pattern, bool with_secrets) {
    char name[256];
    for (char **setting = environ; *setting; setting++) {
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*setting, "="), *setting);
        if (!fnmatch(pattern, name, 0) && (with_secrets || !looks_secret(name)))
            add(environment, *setting);
    }
}

static void fill(struct environment *environment, const struct config *config,
                 const struct driver *driver) {
    /* ocl-icd reads the first, and the Khronos and NVIDIA loaders the second. */
    add(environment, path_format("OCL_ICD_VENDORS=%s", driver->library).text);
    add(environment, path_format("OCL_ICD_FILENAMES=%s", driver->library).text);
    /* Tells clserve's own ICD, if it is loaded all the same, to offer no platform. */
    add(environment, "CLSERVE_WORKER=1");
    static const char *const in_cache[] = {
        "HOME",           "TMPDIR",          "XDG_CACHE_HOME",
        "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "MESA_SHADER_CACHE_DIR",
        "NEO_CACHE_DIR"};
    for (size_t i = 0; i < COUNT_OF(in_cache); i++)
        add(environment, path_format("%s=" CACHE_PATH, in_cache[i]).text);
    for (size_t i = 0; i < config->driver_env.count; i++) {
        const char *item = config->driver_env.items[i];
        if (strchr(item, '='))
            add(environment, item);
        else
            inherit(environment, item, true);
    }
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        inherit(environment, inherited[i], false);
    /* Commands are freed a hundred at a time, and malloc keeps only seven at hand by default. */
    add(environment, "GLIBC_TUNABLES=glibc.malloc.tcache_count=256");
    add(environment, "PATH=/usr/bin:/bin"); /* PoCL runs ld */
}

cls_status worker_prepare(struct worker *worker, struct msg_setup *setup, struct error *error) {
    static struct path cache;
    const struct config *config = &worker->supervisor->config;
    setup->confinement = confinement_policy(config, worker->driver->library);
    uid_t owner = setup->confinement ? (uid_t)setup->confinement->uid : 0;
    if (cache_prepare(worker->supervisor, worker->user, owner ? owner : geteuid(), &cache, error))
        return error->code;
    setup->cache_dir = cache.text;
    setup->store = cache_store_setup(config, worker->user);
    return CLS_OK;
}

cls_status worker_spawn(struct worker *worker, const struct child_events *events,
                        struct error *error) {
    struct environment environment = {0};
    fill(&environment, &worker->supervisor->config, worker->driver);
    struct path program = paths_program("clserve-worker");
    struct child_options options = {.program = program.text,
                                    .arguments = (char *[]){"clserve-worker", NULL},
                                    .environment = environment.items,
                                    .max_frame = MAX_MESSAGE_BYTES,
                                    .control_fd = WORKER_CONTROL_FD,
                                    .captures_output = true};
    cls_status status = environment.failed ? error_no_memory(error)
                                           : child_start(&worker->child, worker->supervisor->loop,
                                                         &options, events, error);
    if (environment.failed)
        events->closed(&worker->child);
    while (environment.count)
        free(environment.items[--environment.count]);
    return status;
}
