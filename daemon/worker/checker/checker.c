/* Sets Oclgrind up, runs launches on it, and feeds its debugger. */
#include "checker.h"

#include "builtins.h"
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/requests/program.h"
#include "finding.h"
#include "log.h"
#include "protocol/wire/checker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define DEFAULT_SAMPLE_ABOVE 65536
#define DEFAULT_GROUP_SIZE 256
#define UNWATCHED_LAUNCHES 64

static struct {
    bool debugging;
    uint64_t sample_above;
    int keyboard; /* the debugger's input */
    struct checked_argument arguments[MAX_KERNEL_ARGS];
    struct checked_launch *running;
} checker = {.sample_above = DEFAULT_SAMPLE_ABOVE};

cls_status checker_init(struct error *error) {
    static const char *const settings[][2] = {
        {"OCLGRIND_DATA_RACES", "1"},
        {"OCLGRIND_UNINITIALIZED", "1"},
        {"OCLGRIND_MAX_ERRORS", "4294967295"},
        /* The same findings on every run, and one core for one client. */
        {"OCLGRIND_NUM_THREADS", "1"},
        /* Finding races takes about 50 bytes of host memory for each of these. */
        {"OCLGRIND_GLOBAL_MEM_SIZE", "134217728"},
        {"OCLGRIND_LOCAL_MEM_SIZE", "262144"},
        {"OCLGRIND_CONSTANT_MEM_SIZE", "1048576"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (setenv(settings[i][0], settings[i][1], 1))
            return error_no_memory(error);
    /* Optimised code loses its lines, and has instructions that the simulator lacks. */
    struct buffer options = {0};
    buffer_printf(&options, "-cl-opt-disable");
    /* Otherwise a path loses the folders that it shares with ours. */
    buffer_printf(&options, " -fdebug-compilation-dir=.");
    cls_status status = checker_builtins_offer(&options, error);
    if (!status && (options.failed || setenv("OCLGRIND_BUILD_OPTIONS", buffer_text(&options), 1)))
        status = error_no_memory(error);
    buffer_release(&options);
    return status ? status : checker_log_init(error);
}

/* This thread waits for a kernel in the debugger, whose input another thread must read. */
static _Thread_local bool in_debugger;

static bool needs_lock(void) {
    return !in_debugger;
}

static void note_argument(size_t index, size_t size, const void *value) {
    struct checked_argument *argument = &checker.arguments[index];
    *argument = (struct checked_argument){.size = size};
    if (value && size == sizeof(cl_mem))
        memcpy(&argument->memory, value, size);
}

/* No call tells where a buffer is in the simulated memory, so this reads the start of Oclgrind's
 * own struct, and believes it only if the members around the address are right. */
static void locate(struct checked_argument *argument) {
    struct {
        void *dispatch;
        cl_context context;
        cl_mem parent;
        size_t address, size;
    } inside;
    cl_context context = NULL;
    size_t size = 0;
    memcpy(&inside, (const void *)argument->memory, sizeof inside);
    clGetMemObjectInfo(argument->memory, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    clGetMemObjectInfo(argument->memory, CL_MEM_SIZE, sizeof size, &size, NULL);
    argument->size = size;
    if (inside.context == context && inside.size == size) {
        argument->buffer = inside.address >> OFFSET_BITS;
        argument->start = inside.address - (argument->buffer << OFFSET_BITS);
    }
}

/* After a partial write from the host, Oclgrind takes the rest of a buffer to be uninitialised. Our
 * arrays never are, and mapping the whole of one for writing tells it so. */
static void mark_initialised(cl_command_queue queue, cl_mem memory) {
    cl_mem parent = NULL;
    size_t size = 0;
    clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL);
    memory = parent ? parent : memory;
    clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
    void *mapped =
        clEnqueueMapBuffer(queue, memory, CL_TRUE, CL_MAP_WRITE, 0, size, 0, NULL, NULL, NULL);
    if (mapped)
        clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL);
}

/* Oclgrind tracks values in a pool that a thread gets by creating a context, and that grows until
 * the context is released. A thread with no pool crashes. */
static cl_context open_pool(const struct session *session) {
    return allocated(clCreateContext(NULL, 1, &session->device->id, NULL, NULL, NULL));
}

struct preparation {
    const struct command *command;
    const struct signature *signature;
};

/* A thread of its own, so that the pool, which takes a byte for each that is marked, is freed. */
static void *prepare_arguments(void *given) {
    const struct preparation *preparation = given;
    const struct signature *signature = preparation->signature;
    cl_command_queue queue = preparation->command->queue->handle;
    cl_context pool = open_pool(preparation->command->session);
    for (size_t i = 0; i < signature->count; i++) {
        struct checked_argument *argument = &checker.arguments[i];
        enum param_kind kind = signature->params[i].kind;
        if (!argument->memory || kind == PARAM_VALUE || kind == PARAM_SAMPLER)
            continue;
        locate(argument);
        if (kind != PARAM_IMAGE)
            mark_initialised(queue, argument->memory);
    }
    clReleaseContext(pool);
    return NULL;
}

/* Left to itself Oclgrind makes groups of one, which would hide every race on local memory. */
static void choose_group(cl_uint dims, const size_t *global, size_t *local) {
    size_t room = DEFAULT_GROUP_SIZE;
    for (cl_uint i = 0; i < dims; i++) {
        local[i] = LESSER(global[i], i + 1 < dims ? LESSER(room, 16) : room);
        while (global[i] % local[i])
            local[i]--;
        room /= local[i];
    }
}

static void plan_sampling(struct session *session, const char *kernel, cl_uint dims,
                          const size_t *global, const size_t *local) {
    struct msg_sampled plan = {.kernel = kernel, .work_items = 1, .checked = 2};
    for (cl_uint i = 0; i < dims; i++) {
        if (__builtin_mul_overflow(plan.work_items, global[i], &plan.work_items))
            plan.work_items = UINT64_MAX;
        plan.checked *= local[i];
    }
    bool sampled = checker.sample_above && plan.work_items > checker.sample_above &&
                   plan.work_items > plan.checked;
    setenv("OCLGRIND_QUICK", sampled ? "1" : "0", 1);
    if (sampled)
        session_send(session, OP_sampled, 0, &plan);
}

static bool type_in(const void *text, size_t size) {
    errno = EAGAIN; /* what a short write means */
    return !size || write(checker.keyboard, text, size) == (ssize_t)size;
}

/* Replaces what has been typed ahead. The worker launches kernels of its own to learn about types,
 * so between the client's launches the debugger is told to let them run. */
static void type_ahead(const char *line, int count) {
    char old[4096];
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (checker.debugging && poll(&input, 1, 0) > 0 && read(STDIN_FILENO, old, sizeof old) > 0)
        continue;
    while (checker.debugging && count--)
        type_in(line, strlen(line));
}

/* Runs the kernel to its end, and sends what was found. */
static cl_int run_kernel(struct command *command, const struct kernel *kernel, cl_uint dims,
                         const size_t *offset, const size_t *global, const size_t *local) {
    struct session *session = command->session;
    cl_command_queue queue = command->queue->handle;
    size_t chosen[3];
    if (!local) {
        choose_group(dims, global, chosen);
        local = chosen;
    }
    pthread_t thread;
    struct preparation preparation = {command, &kernel->signature};
    if (pthread_create(&thread, NULL, prepare_arguments, &preparation))
        return CL_OUT_OF_HOST_MEMORY;
    pthread_join(thread, NULL);
    cl_int result = clEnqueueNDRangeKernel(queue, kernel->handle, dims, offset, global, local, 0,
                                           NULL, command_event(command));
    if (result)
        return result;
    plan_sampling(session, kernel->signature.name, dims, global, local);
    cl_ulong local_bytes = 0;
    clGetKernelWorkGroupInfo(kernel->handle, command->queue->device->id, CL_KERNEL_LOCAL_MEM_SIZE,
                             sizeof local_bytes, &local_bytes, NULL);
    struct checked_launch launch = {kernel, checker.arguments, dims, local_bytes > 0};
    checker.running = &launch;
    type_ahead(DEBUGGER_PROMPT "\n", 1);
    in_debugger = checker.debugging;
    queue_wait(session, command->queue, NULL);
    in_debugger = false;
    type_ahead("continue\n", UNWATCHED_LAUNCHES);
    checker.running = NULL;
    unsetenv("OCLGRIND_QUICK");
    checker_send_findings(session, &launch);
    return CL_SUCCESS;
}

const struct backend checker_backend = {.watches_memory = true,
                                        .needs_lock = needs_lock,
                                        .note_argument = note_argument,
                                        .launch = run_kernel};

static bool refuses(struct session *session, const struct message *message) {
    struct error error;
    if (session->backend == &checker_backend)
        return false;
    error_format(&error, CLS_E_INVALID, 0,
                 "%s: this session is on a device, not on the checker; connect with "
                 "CLS_CONNECT_CHECK",
                 message->name);
    session_refuse(session, message, &error);
    return true;
}

void handle_check(struct session *session, const struct message *message) {
    if (refuses(session, message))
        return;
    checker.sample_above = message->as.check.sample_above;
    session_confirm(session, message);
}

/* The debugger reads stdin and writes to stdout, which reaches the client as printf does. */
static bool start_debugger(struct session *session) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) || dup2(ends[0], STDIN_FILENO) < 0 || close(ends[0]) ||
        fcntl(checker.keyboard = ends[1], F_SETFL, O_NONBLOCK) ||
        setenv("OCLGRIND_INTERACTIVE", "1", 1))
        return false;
    setvbuf(stdin, NULL, _IONBF, 0);
    checker.debugging = session->print.possible = true;
    type_ahead("continue\n", UNWATCHED_LAUNCHES);
    return true;
}

void handle_debug(struct session *session, const struct message *message) {
    struct bytes input = message->as.debug.input;
    if (refuses(session, message))
        return;
    static _Thread_local cl_context pool; /* for the second thread that debugging brings */
    if (!pool)
        pool = open_pool(session);
    /* The debugger stops at a fault, and its user wants to know which. */
    if (checker.running && !input.size)
        checker_send_findings(session, checker.running);
    print_forward(session, true);
    if ((checker.debugging || start_debugger(session)) && type_in(input.data, input.size)) {
        session_confirm(session, message);
        return;
    }
    struct error error;
    error_format(&error, CLS_E_SYSTEM, 0, "cannot reach the debugger: %s", strerror(errno));
    session_refuse(session, message, &error);
}
