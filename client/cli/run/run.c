/* clserve run: builds a file, launches one kernel and brings its results back. */
#include "run.h"
#include "client/cli/commands/checking.h"
#include "client/cli/commands/progress.h"
#include "client/cli/formats/files.h"
#include "client/cli/formats/literal.h"
#include "client/cli/formats/table_options.h"
#include "client/core/core.h"
#include "common/os/clock.h"
#include "debugger.h"
#include "detach.h"
#include "protocol/wire/checker.h"
#include "timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* --timeout is for the kernel. A first build can take longer than a short one allows. */
#define LEAST_STEP_SECONDS 30

struct run {
    struct run_request request;
    struct buffer source;
    cls_session *session;
    cls_kernel *kernel;
    cls_context *context; /* NULL unless debugging */
    cls_queue *queue;     /* NULL unless debugging or timing */
    cls_event *turn;      /* the end of builds and uploads, which --timeout is not for; or NULL */
    struct binding *bindings;
    size_t count;
    bool misused;
    struct timeline timeline;
};

/* The source is read once, since it may be a pipe. */
static cls_status read_source(struct run *run) {
    const char *file = run->request.file;
    FILE *in;
    if (file_open(file, &in))
        return thread_error()->code;
    int problem = buffer_read_stream(&run->source, in, MAX_FRAME_BYTES);
    fclose(in);
    if (problem)
        return fail(CLS_E_SYSTEM, "cannot read %s: %s", file, strerror(problem));
    if (strlen(buffer_text(&run->source)) < run->source.size)
        return fail(CLS_E_INVALID, "%s has a NUL byte; save it as text in UTF-8", file);
    return CLS_OK;
}

static cls_status check_files(const struct run_request *request) {
    for (size_t i = 0; i < request->output_count && !request->detach; i++)
        if (request->outputs[i].file && file_check_writable(request->outputs[i].file))
            return thread_error()->code;
    return request->trace ? file_check_replaceable(request->trace) : CLS_OK;
}

static cls_status open_session(struct run *run) {
    struct run_request *request = &run->request;
    if (read_source(run) || check_files(request))
        return thread_error()->code;
    if (request->detach)
        return detach_begin(request, &run->session);
    if (request->timeout && !request->debug)
        cli_connect_options.timeout = GREATER(request->timeout, LEAST_STEP_SECONDS);
    if (!cli_connect_options.wait)
        cli_connect_options.wait = request->timeout;
    if (request->check || request->debug)
        cli_connect_options.flags |= CLS_CONNECT_CHECK;
    if (request->debug)
        debugger_listen();
    if (cli_connect(&run->session))
        return thread_error()->code;
    bool checks_all = request->check && !strcmp(request->check, "all");
    if (checks_all && cls_check_sample_above(run->session, 0))
        return thread_error()->code;
    if (request->debug && debugger_open(run->session, &run->context))
        return thread_error()->code;
    request->build.context = run->context;
    if (!request->profile && !request->trace && !request->debug)
        return CLS_OK;
    return cls_queue_create(
        run->session,
        CLS_OPTIONS(cls_queue_options, .context = run->context, .flags = CLS_QUEUE_TIMED),
        &run->queue);
}

static cls_status build(struct run *run) {
    const struct run_request *request = &run->request;
    cls_program *program;
    if (cls_program_build(run->session, buffer_text(&run->source), &request->build, &program))
        return thread_error()->code;
    if (strstr(cls_program_log(program), "warning"))
        cli_put_text(stderr, cls_program_log(program), true);
    if (cls_kernel_create(program, request->kernel, &run->kernel))
        return thread_error()->code;
    if (run->queue)
        builds_await(run->session); /* for the timeline */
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

static cls_status ask_for_range(struct run *run) {
    const struct array_type *type = NULL;
    for (size_t i = run->count; i--;)
        if (run->bindings[i].data.type.ndim >= 2)
            type = &run->bindings[i].data.type;
    bool is_planar = strstr(cls_error(), "dimension");
    char example[64];
    snprintf(example, sizeof example, "%s", is_planar ? "COLUMNS,ROWS" : "N");
    if (type && is_planar)
        snprintf(example, sizeof example, "%" PRIu64 ",%" PRIu64 " (columns, rows)", type->shape[1],
                 type->shape[0]);
    run->misused = true;
    return fail(CLS_E_INVALID, "%s, so it needs --global, such as --global %s", cls_error(),
                example);
}

static cls_status read_inputs(struct run *run) {
    for (size_t i = 0; i < run->count; i++)
        if (binding_load(&run->bindings[i], &run->request, run->session))
            return name_argument(run, i);
    return table_options_check_used();
}

static void record_transfer(struct run *run, const struct binding *binding, uint64_t start) {
    timeline_add(&run->timeline,
                 (struct span){binding->param->name, start, .is_part = true,
                               .bytes = binding->data.bytes ? binding->data.type.bytes : 0});
}

static bool is_checked(const struct run *run) {
    return cls_session_device(run->session)->index == CHECKER_DEVICE;
}

static cls_status upload_array(struct run *run, struct binding *binding) {
    cls_view view = data_view(&binding->data);
    cls_status status =
        cls_array_create(run->session, view.dtype, view.ndim, view.shape,
                         CLS_OPTIONS(cls_array_options, .context = run->context), &binding->array);
    if (status == CLS_E_MEMORY && is_checked(run))
        return fail(status, "%s. That device is the checker: check with smaller arrays",
                    cls_error());
    if (status || !view.data)
        return status;
    return data_upload(&binding->data, binding->array, run->queue, binding->param->name);
}

static cls_status upload(struct run *run) {
    for (size_t i = 0; i < run->count; i++) {
        struct binding *binding = &run->bindings[i];
        uint64_t start = clock_now();
        bool is_array = binding_is_array(binding);
        if (binding->array || !(is_array || binding_is_image_or_sampler(binding)))
            continue;
        if (is_array ? upload_array(run, binding)
                     : image_binding_upload(binding, run->session, run->context, run->queue))
            return name_argument(run, i);
        record_transfer(run, binding, start);
    }
    for (size_t i = 0; i < run->count; i++)
        if (binding_check_fields(&run->bindings[i]))
            return name_argument(run, i);
    return CLS_OK;
}

static struct binding *named(struct run *run, const char *name) {
    return bindings_find(run->bindings, run->count, name, strlen(name));
}

static cls_status await_kernel(struct run *run, cls_event *event) {
    const struct run_request *request = &run->request;
    data_follow_uploads();
    /* Whatever fails before the kernel's turn also fails the kernel, which says more. */
    if (run->turn)
        (void)cli_wait_for_kernel(run->session, run->turn, CLS_FOREVER);
    cls_status status =
        request->debug ? debugger_follow(run->session, event)
                       : cli_wait_for_kernel(run->session, event,
                                             request->timeout ? request->timeout : CLS_FOREVER);
    check_print_findings(run->session);
    if (status == CLS_E_TIMEOUT && request->timeout)
        return fail(status,
                    "kernel %s timed out after %g s and was stopped; it may be in an endless loop",
                    request->kernel, request->timeout);
    for (size_t i = 0; !status && i < request->kept_count; i++)
        status = cls_array_keep(named(run, request->kept[i])->array, request->kept[i]);
    return status || !run->queue ? status : cls_event_times(event, &run->timeline.device);
}

static cls_status begin_download(struct run *run, struct binding *binding) {
    if (binding->download)
        return CLS_OK;
    return binding->image ? image_binding_begin_download(binding, run->queue)
                          : data_begin_download(&binding->data, binding->array, run->queue,
                                                &binding->download);
}

/* The results then come with the kernel's end, and not a round trip later. A timeline needs each
 * stage by itself. */
static cls_status download_ahead(struct run *run) {
    if (!run->session->avoids_waits || run->queue || run->request.detach)
        return CLS_OK;
    for (size_t i = 0; i < run->request.output_count; i++)
        if (begin_download(run, named(run, run->request.outputs[i].name)))
            return thread_error()->code;
    return CLS_OK;
}

static cls_status launch(struct run *run) {
    struct run_request *request = &run->request;
    for (size_t i = 0; i < request->output_count; i++)
        binding_adopt_fields(named(run, request->outputs[i].name));
    if (request->debug && debugger_arm(run->session, buffer_text(&run->source), &request->build))
        return thread_error()->code;
    cls_arg *args = calloc(run->count + 1, sizeof *args);
    if (!args)
        return fail_no_memory();
    for (size_t i = 0; i < run->count; i++)
        args[i] = binding_arg(&run->bindings[i]);
    cls_status status = CLS_OK;
    if (!request->range.dims)
        status = cls_kernel_default_range(run->kernel, args, run->count, &request->range);
    if (status == CLS_E_INVALID)
        status = ask_for_range(run);
    if (!status && request->timeout && run->session->avoids_waits && !request->detach)
        status = builds_mark(run->session, run->queue, &run->turn);
    cls_event *event = NULL;
    run->timeline.kernel = request->kernel;
    run->timeline.launched = clock_now();
    if (!status)
        status = cls_enqueue_kernel(run->kernel, request->range, args, run->count,
                                    CLS_OPTIONS(cls_order, .queue = run->queue), &event);
    free(args);
    if (status == CLS_E_TYPE && strstr(cls_error(), "convert it") && !request->cast)
        return fail(status, "%s, or pass --cast", cls_error());
    if (!status)
        status = download_ahead(run);
    return status ? status : await_kernel(run, event);
}

static cls_status download(struct run *run) {
    if (run->request.detach)
        return detach_submit(&run->request, run->session, run->bindings, run->count);
    for (size_t i = 0; i < run->request.output_count; i++) {
        struct binding *binding = named(run, run->request.outputs[i].name);
        uint64_t start = clock_now();
        cls_status status = begin_download(run, binding);
        if (!status)
            status = data_await_download(&binding->data, binding->download, binding->param->name);
        binding->download = NULL;
        if (status)
            return thread_error()->code;
        record_transfer(run, binding, start);
    }
    return CLS_OK;
}

static cls_status write_outputs(struct run *run) {
    const struct run_request *request = &run->request;
    if (request->detach)
        return CLS_OK;
    size_t printed = 0;
    for (size_t i = 0; i < request->output_count; i++)
        printed += !request->outputs[i].file;
    for (size_t i = 0; i < request->output_count; i++) {
        const struct output *output = &request->outputs[i];
        const struct data *data = &named(run, output->name)->data;
        if (!output->file) {
            if (printed > 1)
                printf("%s =%c", output->name, data->type.ndim > 1 ? '\n' : ' ');
            literal_print(stdout, data);
        } else if (!cls_check_count(run->session) && file_write(output->file, data)) {
            return thread_error()->code;
        }
    }
    return CLS_OK;
}

/* Sums up the checker's run, after the findings and the results. */
static cls_status conclude_check(const struct run *run) {
    size_t count = cls_check_count(run->session);
    bool withheld = false;
    for (size_t i = 0; i < run->request.output_count; i++)
        withheld |= run->request.outputs[i].file != NULL;
    fflush(stdout);
    if (cls_check_sampled(run->session))
        cli_note(
            "sampled: the launch has over %d work-items, so only its first and last work-group "
            "ran, and there are no results; --check=all runs every one",
            CLS_CHECK_SAMPLE_ABOVE);
    if (count)
        return fail(CLS_E_CHECK, "the checker found %zu fault%s%s", count, count == 1 ? "" : "s",
                    withheld ? ", so no file was written" : "");
    cli_note("the checker found no fault%s",
             cls_check_sampled(run->session) ? " in what it sampled" : "");
    return CLS_OK;
}

static cls_status perform(struct run *run) {
    static const struct {
        const char *name;
        cls_status (*perform)(struct run *);
    } stages[] = {
        {"waiting", open_session},
        {"build", build},
        {"read files", read_inputs},
        {"upload", upload},
        {"kernel", launch},
        {"download", download},
        {"write files", write_outputs},
    };
    for (size_t i = 0; i < COUNT_OF(stages) && !cls_check_sampled(run->session); i++) {
        uint64_t start = clock_now();
        cls_status status = stages[i].perform(run);
        if (status)
            return status;
        timeline_add(&run->timeline, (struct span){stages[i].name, start});
    }
    if (run->request.profile)
        timeline_print(&run->timeline, run->session);
    if (run->request.trace && timeline_write(&run->timeline, run->session, run->request.trace))
        return thread_error()->code;
    return is_checked(run) && !run->request.detach ? conclude_check(run) : CLS_OK;
}

static int run_main(int argc, char **argv) {
    struct run run = {0};
    run_request_parse(&run.request, argc, argv);
    int exit_status = cli_report(perform(&run));
    cls_disconnect(run.session);
    for (size_t i = 0; run.bindings && i < run.count; i++)
        data_release(&run.bindings[i].data);
    free(run.bindings);
    buffer_release(&run.source);
    timeline_release(&run.timeline);
    run_request_release(&run.request);
    return run.misused ? EXIT_USAGE : exit_status;
}

const struct cli_command command_run = {
    "run", "run a kernel from a file on arrays",
    "usage: clserve run FILE.cl KERNEL NAME=VALUE... [OPTION]...\n\n"
    "NAME is a parameter of the kernel. VALUE is a number, a list such as [[1,2],[3,4]],\n"
    "a file (" FILE_FORMATS "), FILE.npz:NAME, - for the\n"
    "standard input, zeros:3x4, local:256 (elements), nearest or linear\n"
    "for a sampler, or @NAME for a kept array. Text takes the parameter's type.\n\n"
    "  --out NAME[=FILE]     print the array afterwards, or save it (- is stdout); may repeat\n"
    "  --global N[,N[,N]]    work-items; default: one for each element, where that is certain\n"
    "  --local N[,N[,N]]     the work-group's size; default: the driver's choice\n"
    "  -D NAME[=VALUE]       define a macro\n"
    "  -I DIR                look here for #include files\n"
    "  --cast                convert files to their parameter's type, where every value fits\n"
    "  --keep NAME           with --session, leave the array on the device for @NAME\n"
    "  --timeout SECONDS     stop the kernel if it takes longer\n"
    "  --detach              print a job's id and leave; see `clserve wait` and `clserve fetch`\n"
    "  --profile             show where the time went\n"
    "  --trace FILE          write that as a timeline for ui.perfetto.dev\n"
    "  --check[=all]         run on a simulator that finds faults; all: never sample\n"
    "  --debug               step through the kernel on that simulator\n" TABLE_USAGE,
    run_main, RUNS_KERNELS | TAKES_SESSION};
