/* clserve op: runs one built-in operation on literals, files and kept arrays. */
#include "client/cli/formats/data.h"
#include "client/cli/formats/files.h"
#include "client/cli/formats/literal.h"
#include "client/cli/formats/table_options.h"
#include "common/os/path.h"
#include "kernels/plan/operation.h"
#include "progress.h"
#include "protocol/wire/bounds.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { OPTION_LIST = 256, OPTION_AS, OPTION_KEEP, OPTION_SETTING };

struct op_request {
    const char *name, *output, *keep;
    bool lists;
    cls_dtype text_dtype; /* 0: the one that holds its numbers exactly */
    const char *words[MAX_OPERANDS + 1];
    size_t count;
    char *settings[SETTING_COUNT]; /* NAME=VALUE, at the first setting of that name */
    struct data data[MAX_OPERANDS];
    cls_arg inputs[MAX_OPERANDS];
    cls_session *session;
    struct data result;
    cls_event *download; /* of the result, unless that is only kept */
};

static void print_operation(const cls_op_info *op, bool in_full) {
    char call[64];
    snprintf(call, sizeof call, "%s(%s)", op->name, op->inputs);
    printf("  %-24s%s", call, op->summary);
    const cls_op_setting *setting;
    for (size_t i = 0; (setting = cls_op_setting_at(op, i)); i++) {
        if (!in_full)
            printf("%s--%s", i ? " " : "; ", setting->name);
        else
            printf("\n    --%-20s%s%s%s", setting->name, setting->summary,
                   *setting->fallback ? "; default: " : "", setting->fallback);
    }
    putchar('\n');
}

static void list_operations(const char *name) {
    const cls_op_info *op;
    const char *family = "";
    for (size_t i = 0; (op = cls_op_at(i)); i++) {
        if (!name && strcmp(family, op->family) != 0)
            printf("%s%s:\n", i ? "\n" : "", family = op->family);
        if (!name || !strcmp(name, op->name))
            print_operation(op, name);
    }
}

static void set(struct op_request *request, enum setting_id id, const char *value) {
    char *text;
    if (asprintf(&text, "%s=%s", all_settings[id].name, value) < 0)
        exit(cli_report(fail_no_memory()));
    free(request->settings[id]);
    request->settings[id] = text;
}

static void add_word(struct op_request *request, const char *word) {
    if (!request->name)
        request->name = word;
    else if (request->count == COUNT_OF(request->words))
        cli_usage_error("an operation takes at most %d inputs", MAX_OPERANDS);
    else
        request->words[request->count++] = word;
}

/* A negative number or a negated expression is no option. */
static bool is_negative_value(const char *word) {
    return word[0] == '-' && word[1] && !strchr("-o", word[1]);
}

static void read_options(struct op_request *request, int argc, char **argv) {
    static const struct option own[] = {{"output", required_argument, NULL, 'o'},
                                        {"list", no_argument, NULL, OPTION_LIST},
                                        {"as", required_argument, NULL, OPTION_AS},
                                        {"keep", required_argument, NULL, OPTION_KEEP},
                                        TABLE_OPTIONS};
    struct option options[COUNT_OF(own) + SETTING_COUNT + 1] = {0};
    memcpy(options, own, sizeof own);
    for (int id = 0; id < SETTING_COUNT; id++)
        options[COUNT_OF(own) + (size_t)id] = (struct option){
            all_settings[id].name, id == SETTING_KEEPDIMS ? optional_argument : required_argument,
            NULL, OPTION_SETTING + id};
    for (;;) {
        while (request->name && optind < argc && is_negative_value(argv[optind]))
            add_word(request, argv[optind++]);
        int option = cli_next_option(argc, argv, "-o:", options);
        if (option == -1)
            break;
        if (option == 1)
            add_word(request, optarg);
        else if (option == 'o')
            request->output = optarg;
        else if (option == OPTION_LIST)
            request->lists = true;
        else if (option == OPTION_KEEP)
            request->keep = optarg;
        else if (option >= OPTION_DECIMAL)
            table_options_set(option, optarg);
        else if (option >= OPTION_SETTING)
            set(request, (enum setting_id)(option - OPTION_SETTING), optarg ? optarg : "true");
        else if (!strchr("biuf", dtype_kind(request->text_dtype = dtype_parse(optarg))))
            cli_usage_error("--as takes a real dtype such as float32, not \"%s\"", optarg);
    }
    while (optind < argc)
        add_word(request, argv[optind++]);
}

/* The first word is the expression, and the others may be NAME=VALUE. */
static void read_expression(struct op_request *request) {
    if (!request->settings[SETTING_EXPR] && request->count) {
        set(request, SETTING_EXPR, request->words[0]);
        memmove(request->words, request->words + 1, --request->count * sizeof request->words[0]);
    }
    struct buffer names = {0};
    for (size_t i = 0; i < request->count; i++) {
        const char *word = request->words[i], *end = word;
        while (isalnum((unsigned char)*end) || *end == '_')
            end++;
        if (*end != '=')
            continue;
        buffer_printf(&names, "%s%.*s", names.size ? "," : "", (int)(end - word), word);
        request->words[i] = end + 1;
    }
    if (names.size)
        set(request, SETTING_NAMES, buffer_text(&names));
    buffer_release(&names);
}

static cls_status read_input(struct op_request *request, size_t index) {
    const char *word = request->words[index];
    struct data *data = &request->data[index];
    cls_dtype dtype = request->text_dtype;
    if (*word == '@')
        return CLS_OK;
    if (file_is_named(word))
        return file_read(word, dtype, data);
    cls_status status = literal_parse(word, dtype, data);
    bool is_other_file = status == CLS_E_INVALID && path_exists(word);
    return is_other_file ? file_read(word, dtype, data) : status;
}

static cls_arg number_arg(struct number number) {
    if (number.kind == NUMBER_REAL)
        return cls_arg_real(number.real);
    return number.kind == NUMBER_NEGATIVE ? cls_arg_int(number.negative)
                                          : cls_arg_uint(number.natural);
}

static cls_status send_input(struct op_request *request, size_t index, bool may_be_number) {
    const char *word = request->words[index];
    const struct data *data = &request->data[index];
    cls_array *array = NULL;
    cls_status status;
    if (*word == '@') {
        status = cls_array_recall(request->session, word + 1, &array);
    } else if (may_be_number && !data->type.ndim && !file_is_named(word) && !request->text_dtype &&
               strchr("iuf", dtype_kind(data->type.dtype))) {
        request->inputs[index] = number_arg(number_load(data->type.dtype, data->bytes));
        return CLS_OK;
    } else {
        cls_view view = data_view(data);
        status =
            cls_array_create(request->session, view.dtype, view.ndim, view.shape, NULL, &array);
        if (!status)
            status = data_upload(data, array, NULL, "input");
    }
    request->inputs[index] = cls_arg_array(array);
    return status;
}

/* SciPy's filters treat a picture's channels as one more axis, which nobody means. */
static void respect_channels(struct op_request *request) {
    const char *sigma = request->settings[SETTING_SIGMA];
    if (!request->data[0].is_picture || request->data[0].type.ndim != 3)
        return;
    if (sigma && !strchr(sigma, ',')) {
        struct buffer sigmas = {0};
        sigma = strchr(sigma, '=') + 1;
        buffer_printf(&sigmas, "%s,%s,0", sigma, sigma);
        set(request, SETTING_SIGMA, buffer_text(&sigmas));
        buffer_release(&sigmas);
    }
    if (!strcmp(request->name, "sobel"))
        cli_note("the picture's channels are a third axis, which sobel filters too; for edges, "
                 "take `mean --axis 2` first");
}

static cls_status compute(struct op_request *request, const struct operation *operation,
                          cls_array **result) {
    for (size_t i = 0; i < request->count; i++)
        if (read_input(request, i))
            return error_prefix(thread_error(), "%s: input %zu", request->name, i + 1);
    if (table_options_check_used() || (request->output && file_check_writable(request->output)) ||
        cli_connect(&request->session))
        return thread_error()->code;
    for (size_t i = 0; i < request->count; i++)
        if (send_input(request, i, operation_is_elementwise(operation)))
            return error_prefix(thread_error(), "%s: input %zu", request->name, i + 1);
    respect_channels(request);
    const char *given[SETTING_COUNT];
    cls_op_options options = {.size = sizeof options, .settings = given};
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (request->settings[i])
            given[options.setting_count++] = request->settings[i];
    cls_event *event;
    cls_status status = cls_enqueue_op(request->session, request->name, request->inputs,
                                       request->count, &options, result, NULL, &event);
    bool is_only_kept = request->keep && !request->output;
    if (!status && !is_only_kept)
        status = data_begin_download(&request->result, *result, NULL, &request->download);
    if (status)
        return status;
    data_follow_uploads();
    return cli_wait_for_kernel(request->session, event, CLS_FOREVER);
}

static cls_status deliver(const struct op_request *request, cls_array *result) {
    if (request->keep && cls_array_keep(result, request->keep))
        return thread_error()->code;
    if (!request->download)
        return CLS_OK;
    cls_status status = data_await_download(&request->result, request->download, "result");
    if (!status && request->output)
        status = file_write(request->output, &request->result);
    else if (!status)
        literal_print(stdout, &request->result);
    return status;
}

static void check_usage(const struct op_request *request, const struct operation *operation) {
    size_t wanted = operation->inputs;
    if (wanted == ANY_INPUTS && (!request->count || request->count > MAX_OPERANDS))
        cli_usage_error("%s takes an expression and 1 to %d inputs", request->name, MAX_OPERANDS);
    if (wanted != ANY_INPUTS && request->count != wanted)
        cli_usage_error("%s takes %zu input%s, got %zu", request->name, wanted,
                        wanted > 1 ? "s" : "", request->count);
    bool needs_session = request->keep;
    for (size_t i = 0; i < request->count; i++)
        needs_session |= *request->words[i] == '@';
    if (needs_session && !cli_connect_options.name)
        cli_usage_error("--keep and an input of @NAME need --session NAME");
}

static int op_main(int argc, char **argv) {
    struct op_request request = {0};
    read_options(&request, argc, argv);
    if (!request.name && !request.lists)
        cli_usage_error("name an operation; --list shows them");
    const struct operation *operation = NULL;
    if (request.name && !(operation = operation_find(request.name, thread_error())))
        cli_usage_error("%s", cls_error());
    cls_status status = CLS_OK;
    if (request.lists || !operation) {
        list_operations(request.name);
    } else {
        if (operation == &operations[OPERATION_evaluate])
            read_expression(&request);
        check_usage(&request, operation);
        cls_array *result = NULL;
        if (!(status = compute(&request, operation, &result)))
            status = deliver(&request, result);
    }
    int exit_status = cli_report(status);
    cls_disconnect(request.session);
    data_release(&request.result);
    for (size_t i = 0; i < MAX_OPERANDS; i++)
        data_release(&request.data[i]);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        free(request.settings[i]);
    return exit_status;
}

const struct cli_command command_op = {
    "op", "run a built-in operation, such as sum, matmul or fft",
    "usage: clserve op NAME INPUT... [--SETTING VALUE]... [OPTION]...\n"
    "       clserve op evaluate EXPRESSION NAME=INPUT... [OPTION]...\n"
    "       clserve op --list [NAME]\n\n"
    "INPUT is a number, a list such as [[1,2],[3,4]], a file\n"
    "(" FILE_FORMATS "), FILE.npz:NAME, - for the standard input\n"
    "or, with --session, @NAME. Names, settings and result types follow NumPy and SciPy.\n\n"
    "  --list [NAME]         describe every operation, or one with its settings\n"
    "  -o, --output FILE     save the result in place of printing it; - is stdout\n"
    "  --as DTYPE            the dtype of text; default: int64 for whole numbers, else float64\n"
    "  --keep NAME           with --session, leave the result on the device for "
    "@NAME\n" TABLE_USAGE,
    op_main, RUNS_KERNELS | TAKES_SESSION};
