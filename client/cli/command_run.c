/* clserve run: builds a file, launches one kernel and brings its results back. */
#include "client/lib/handle.h"
#include "protocol/clock.h"
#include "run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* --timeout is for the kernel. A first build can take longer than a short one allows. */
#define LEAST_STEP_SECONDS 30

enum stage {
    STAGE_WAITING,
    STAGE_BUILD,
    STAGE_READ,
    STAGE_UPLOAD,
    STAGE_KERNEL,
    STAGE_DOWNLOAD,
    STAGE_WRITE,
    STAGE_COUNT
};

struct run {
    struct run_request request;
    cls_session *session;
    cls_kernel *kernel;
    cls_queue *queue; /* NULL unless profiling */
    struct binding *bindings;
    size_t count;
    bool misused;
    uint64_t bytes[STAGE_COUNT];
    cls_times times;
};

static cls_status open_session(struct run *run) {
    const struct run_request *request = &run->request;
    if (access(request->file, R_OK))
        return fail(CLS_E_NOT_FOUND, "cannot read %s: %s", request->file, strerror(errno));
    for (size_t i = 0; i < request->output_count; i++)
        if (request->outputs[i].file && file_check_writable(request->outputs[i].file))
            return thread_error()->code;
    if (request->timeout)
        cli_connect_options.timeout = GREATER(request->timeout, LEAST_STEP_SECONDS);
    if (!cli_connect_options.wait)
        cli_connect_options.wait = request->timeout;
    cls_status status = cls_connect(&cli_connect_options, &run->session);
    if (status || !request->profile)
        return status;
    return cls_queue_create(run->session, CLS_OPTIONS(cls_queue_options, .flags = CLS_QUEUE_TIMED),
                            &run->queue);
}

static cls_status build(struct run *run) {
    const struct run_request *request = &run->request;
    cls_program *program;
    if (cls_program_build_file(run->session, request->file, &request->build, &program))
        return thread_error()->code;
    if (strstr(cls_program_log(program), "warning"))
        cli_put_text(stderr, cls_program_log(program), true);
    if (cls_kernel_create(program, request->kernel, &run->kernel))
        return thread_error()->code;
    run->count = cls_kernel_param_count(run->kernel);
    if (!(run->bindings = calloc(run->count + 1, sizeof *run->bindings)))
        return fail_no_memory();
    run->misused = bindings_match(run->bindings, run->kernel, request);
    return run->misused ? CLS_E_INVALID : CLS_OK;
}

static cls_status name_argument(const struct run *run, size_t index) {
    return error_prefix(thread_error(), "kernel %s, argument %zu \"%s\"", run->request.kernel,
                        index + 1, run->bindings[index].param->name);
}

static cls_status choose_range(struct run *run) {
    cls_range *range = &run->request.range;
    if (range->dims)
        return CLS_OK;
    const struct binding *first = run->bindings;
    while (first < run->bindings + run->count && !binding_is_array(first))
        first++;
    bool has_array = first < run->bindings + run->count;
    if ((run->misused = !has_array || kernel_may_use_more_dimensions(&run->request)))
        return fail(
            CLS_E_INVALID, "kernel %s %s", run->request.kernel,
            has_array
                ? "uses a second dimension, so it needs --global, such as --global COLUMNS,ROWS"
                : "has no array to take its size from, so it needs --global N");
    size_t width = dtype_kind(first->data.type.dtype) == 'c' ? 1 : first->param->width;
    range->dims = 1;
    range->global[0] = first->data.type.count / (width == 3 ? 4 : width);
    return CLS_OK;
}

static cls_status read_inputs(struct run *run) {
    for (size_t i = 0; i < run->count; i++)
        if (binding_load(&run->bindings[i], run->request.cast))
            return name_argument(run, i);
    return choose_range(run);
}

static cls_status upload(struct run *run) {
    for (size_t i = 0; i < run->count; i++) {
        struct binding *binding = &run->bindings[i];
        if (!binding_is_array(binding))
            continue;
        cls_view view = data_view(&binding->data);
        if (cls_array_create(run->session, view.dtype, view.ndim, view.shape, NULL,
                             &binding->array) ||
            (view.data &&
             data_upload(&binding->data, binding->array, run->queue, binding->param->name)))
            return name_argument(run, i);
        run->bytes[STAGE_UPLOAD] += view.data ? binding->data.type.bytes : 0;
    }
    return CLS_OK;
}

static cls_status launch(struct run *run) {
    const struct run_request *request = &run->request;
    cls_arg *args = calloc(run->count + 1, sizeof *args);
    if (!args)
        return fail_no_memory();
    for (size_t i = 0; i < run->count; i++)
        args[i] = binding_arg(&run->bindings[i]);
    cls_event *event;
    cls_status status = cls_enqueue_kernel(run->kernel, request->range, args, run->count,
                                           CLS_OPTIONS(cls_order, .queue = run->queue), &event);
    free(args);
    if (status == CLS_E_TYPE && strstr(cls_error(), "convert it") && !request->cast)
        return fail(status, "%s, or pass --cast", cls_error());
    if (status)
        return status;
    status = cls_event_wait(event, request->timeout ? request->timeout : CLS_FOREVER);
    if (status == CLS_E_TIMEOUT && !cls_event_is_done(event))
        return fail(status,
                    "kernel %s timed out after %g s and was stopped; it may be in an endless loop",
                    request->kernel, request->timeout);
    return status || !run->queue ? status : cls_event_times(event, &run->times);
}

static struct binding *output_binding(struct run *run, size_t index) {
    const char *name = run->request.outputs[index].name;
    return bindings_find(run->bindings, run->count, name, strlen(name));
}

static cls_status download(struct run *run) {
    for (size_t i = 0; i < run->request.output_count; i++) {
        struct binding *binding = output_binding(run, i);
        if (data_download(&binding->data, binding->array, run->queue, binding->param->name))
            return thread_error()->code;
        run->bytes[STAGE_DOWNLOAD] += binding->data.type.bytes;
    }
    return CLS_OK;
}

static cls_status write_outputs(struct run *run) {
    const struct run_request *request = &run->request;
    size_t printed = 0;
    for (size_t i = 0; i < request->output_count; i++)
        printed += !request->outputs[i].file;
    for (size_t i = 0; i < request->output_count; i++) {
        const struct output *output = &request->outputs[i];
        const struct data *data = &output_binding(run, i)->data;
        if (output->file && file_write(output->file, data))
            return thread_error()->code;
        if (!output->file && printed > 1)
            printf("%s =%c", output->name, data->type.ndim > 1 ? '\n' : ' ');
        if (!output->file)
            literal_print(stdout, data);
    }
    return CLS_OK;
}

static const struct {
    const char *name;
    cls_status (*perform)(struct run *);
} stages[STAGE_COUNT] = {
    {"waiting", open_session},
    {"build", build},
    {"read files", read_inputs},
    {"upload", upload},
    {"kernel", launch},
    {"download", download},
    {"write files", write_outputs},
};

static void print_profile(const struct run *run, const uint64_t ends[STAGE_COUNT + 1]) {
    fflush(stdout);
    cli_note("profile on %s, over %s", cls_session_device(run->session)->name,
             cls_session_transport(run->session));
    for (size_t i = 0; i < STAGE_COUNT; i++) {
        double spent = (double)(ends[i + 1] - ends[i]);
        fprintf(stderr, "  %-12s%10.3f ms", stages[i].name, spent / 1e6);
        if (run->bytes[i])
            fprintf(stderr, "  %.3g MB at %.3g GB/s", (double)run->bytes[i] / 1e6,
                    (double)run->bytes[i] / spent);
        if (i == STAGE_KERNEL)
            fprintf(stderr, "  of which %.3f ms on the device",
                    (double)(run->times.ended - run->times.started) / 1e6);
        fputc('\n', stderr);
    }
    fprintf(stderr, "  %-12s%10.3f ms\n", "total", (double)(ends[STAGE_COUNT] - ends[0]) / 1e6);
}

static int run_main(int argc, char **argv) {
    struct run run = {0};
    run_request_parse(&run.request, argc, argv);
    uint64_t ends[STAGE_COUNT + 1] = {clock_now()};
    cls_status status = CLS_OK;
    for (size_t i = 0; i < STAGE_COUNT && !status; i++) {
        status = stages[i].perform(&run);
        ends[i + 1] = clock_now();
    }
    if (!status && run.request.profile)
        print_profile(&run, ends);
    int exit_status = cli_report(status);
    cls_disconnect(run.session);
    for (size_t i = 0; run.bindings && i < run.count; i++)
        data_release(&run.bindings[i].data);
    free(run.bindings);
    run_request_release(&run.request);
    return run.misused ? EXIT_USAGE : exit_status;
}

CLI_COMMAND(
    run, "run a kernel from a file on arrays",
    "usage: clserve run FILE.cl KERNEL NAME=VALUE... [OPTION]...\n\n"
    "NAME is a parameter of the kernel. VALUE is a number, a list such as [[1,2],[3,4]],\n"
    "a .npy file, zeros:3x4, or local:256 (elements). Text takes the parameter's type.\n\n"
    "  --out NAME[=FILE]     print the array afterwards, or save it; may repeat\n"
    "  --global N[,N[,N]]    work-items; default: the first array's element count\n"
    "  --local N[,N[,N]]     the work-group's size; default: the driver's choice\n"
    "  -D NAME[=VALUE]       define a macro\n"
    "  -I DIR                look here for #include files\n"
    "  --cast                convert files to their parameter's type, where every value fits\n"
    "  --timeout SECONDS     stop the kernel if it takes longer\n"
    "  --profile             show where the time went\n",
    run_main);
