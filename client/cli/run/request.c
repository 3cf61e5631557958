/* The command line of `clserve run`. */
#include "client/cli/commands/checking.h"
#include "client/cli/formats/files.h"
#include "client/cli/formats/npz.h"
#include "client/cli/formats/table_options.h"
#include "run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static size_t parse_sizes(const char *option, const char *text, size_t sizes[3]) {
    size_t dims = 0;
    for (const char *at = text; dims < 3 && *at >= '0' && *at <= '9'; at++) {
        char *end;
        errno = 0;
        sizes[dims] = strtoull(at, &end, 10);
        at = end;
        if (errno || !sizes[dims++] || (*at && *at != ',' && *at != 'x'))
            break;
        if (!*at)
            return dims;
    }
    cli_usage_error("%s takes one to three positive sizes, such as 640,480, not \"%s\"", option,
                    text);
}

/* An array in an archive is called as its parameter, unless the text names it. */
static struct output parse_output(char *text) {
    struct output output = {.name = strsep(&text, "=")};
    if (!text)
        return output;
    if (file_check_format(text))
        cli_usage_error("%s", cls_error());
    bool needs_name = file_is_archive(text) && !npz_member(text);
    if (asprintf(&output.file, "%s%s%s", text, needs_name ? ":" : "",
                 needs_name ? output.name : "") < 0)
        exit(cli_report(fail_no_memory()));
    return output;
}

static void check_outputs(const struct run_request *request) {
    size_t printed = 0, piped = 0;
    for (size_t i = 0; i < request->output_count; i++) {
        const struct output *output = &request->outputs[i];
        printed += !output->file;
        piped += output->file && file_is_standard(output->file);
        for (const struct output *other = request->outputs; output->file && other < output; other++)
            if (other->file && file_is_same_place(other->file, output->file) &&
                strcmp(other->name, output->name) != 0)
                cli_usage_error("--out sends both %s and %s to %s", other->name, output->name,
                                output->file);
    }
    if (piped && (printed || request->debug))
        cli_usage_error("--out NAME=- needs the standard output for itself");
    if (piped)
        cli_reserve_stdout();
}
static void parse_options(struct run_request *request, int argc, char **argv, const char **defines,
                          const char **dirs) {
    static const struct option options[] = {{"out", required_argument, NULL, 'o'},
                                            {"global", required_argument, NULL, 'g'},
                                            {"local", required_argument, NULL, 'l'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"cast", no_argument, NULL, 'c'},
                                            {"detach", no_argument, NULL, 'd'},
                                            {"profile", no_argument, NULL, 'p'},
                                            {"trace", required_argument, NULL, 'T'},
                                            {"check", optional_argument, NULL, 'C'},
                                            {"debug", no_argument, NULL, 'G'},
                                            {"keep", required_argument, NULL, 'k'},
                                            TABLE_OPTIONS,
                                            {0}};
    for (int option; (option = cli_next_option(argc, argv, "D:I:", options)) != -1;) {
        if (option == 'o')
            request->outputs[request->output_count++] = parse_output(optarg);
        else if (option == 'g')
            request->range.dims = parse_sizes("--global", optarg, request->range.global);
        else if (option == 'l')
            request->local_dims = parse_sizes("--local", optarg, request->range.local);
        else if (option == 't')
            request->timeout = cli_seconds("--timeout", optarg);
        else if (option == 'D')
            defines[request->build.define_count++] = optarg;
        else if (option == 'I')
            dirs[request->build.include_dir_count++] = optarg;
        else if (option == 'T')
            request->trace = optarg;
        else if (option == 'C')
            request->check = check_parse_mode(optarg);
        else if (option == 'k')
            request->kept[request->kept_count++] = optarg;
        else
            table_options_set(option, optarg);
        request->debug |= option == 'G';
        request->detach |= option == 'd';
        request->cast |= option == 'c';
        request->profile |= option == 'p';
    }
}

static void check_session_use(const struct run_request *request) {
    bool named = cli_connect_options.name, recalls = false;
    for (size_t i = 0; i < request->setting_count; i++)
        recalls |= strchr(request->settings[i], '=')[1] == '@';
    if (!named && (recalls || request->kept_count))
        cli_usage_error("%s needs --session NAME", recalls ? "a value of @NAME" : "--keep");
    if (request->detach && (request->kept_count || request->profile || request->trace ||
                            request->check || request->debug))
        cli_usage_error("--detach does not go with --keep, --profile, --trace, --check or --debug");
    if (named && (request->check || request->debug))
        cli_usage_error("--check and --debug run on a simulator, so they cannot join a --session");
}

void run_request_parse(struct run_request *request, int argc, char **argv) {
    const char **defines = calloc((size_t)argc, sizeof *defines),
               **dirs = calloc((size_t)argc, sizeof *dirs);
    *request = (struct run_request){
        .outputs = calloc((size_t)argc, sizeof *request->outputs),
        .kept = calloc((size_t)argc, sizeof *request->kept),
        .build = {.size = sizeof request->build, .defines = defines, .include_dirs = dirs}};
    if (!defines || !dirs || !request->outputs || !request->kept)
        exit(cli_report(fail_no_memory()));
    parse_options(request, argc, argv, defines, dirs);
    if (argc - optind < 2 || strchr(argv[optind + 1], '='))
        cli_usage_error("run needs a file and the name of a kernel in it");
    request->file = request->build.file = argv[optind];
    request->kernel = argv[optind + 1];
    request->settings = argv + optind + 2;
    request->setting_count = (size_t)(argc - optind - 2);
    for (size_t i = 0; i < request->setting_count; i++)
        if (!strchr(request->settings[i], '='))
            cli_usage_error("expected NAME=VALUE, not \"%s\"; quote a value that has blanks",
                            request->settings[i]);
    if (request->local_dims &&
        request->local_dims != (request->range.dims ? request->range.dims : 1))
        cli_usage_error("--local has %zu dimensions, so --global needs as many",
                        request->local_dims);
    check_session_use(request);
    check_outputs(request);
}

void run_request_release(struct run_request *request) {
    for (size_t i = 0; i < request->output_count; i++)
        free(request->outputs[i].file);
    free(request->outputs);
    free((void *)request->kept);
    free((void *)request->build.defines);
    free((void *)request->build.include_dirs);
}
