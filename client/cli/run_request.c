/* The command line of `clserve run`. */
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

static struct output parse_output(char *text) {
    char *equals = strchr(text, '=');
    if (equals)
        *equals = '\0';
    if (equals && !file_has_known_extension(equals + 1))
        cli_usage_error("%s", cls_error());
    return (struct output){text, equals ? equals + 1 : NULL};
}

static void parse_options(struct run_request *request, int argc, char **argv, const char **defines,
                          const char **dirs) {
    static const struct option options[] = {{"out", required_argument, NULL, 'o'},
                                            {"global", required_argument, NULL, 'g'},
                                            {"local", required_argument, NULL, 'l'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"cast", no_argument, NULL, 'c'},
                                            {"profile", no_argument, NULL, 'p'},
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
        request->cast |= option == 'c';
        request->profile |= option == 'p';
    }
}

void run_request_parse(struct run_request *request, int argc, char **argv) {
    const char **defines = calloc((size_t)argc, sizeof *defines),
               **dirs = calloc((size_t)argc, sizeof *dirs);
    *request = (struct run_request){
        .outputs = calloc((size_t)argc, sizeof *request->outputs),
        .build = {.size = sizeof request->build, .defines = defines, .include_dirs = dirs}};
    if (!defines || !dirs || !request->outputs)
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
}

void run_request_release(struct run_request *request) {
    free(request->outputs);
    free((void *)request->build.defines);
    free((void *)request->build.include_dirs);
}
