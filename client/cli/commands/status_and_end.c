/* clserve status, and clserve end */
#include "client/core/core.h"
#include "protocol/wire/schema.h"
#include "status.h"

#include <inttypes.h>
#include <stdlib.h>

/* The reply's own fields are the JSON's keys. It has no other kinds of field than these. */
static void print_json(const struct schema *schema, const char *body) {
    for (size_t i = 0; i < schema->count; i++) {
        const struct field *field = &schema->fields[i];
        const void *value = body + field->offset;
        const struct records *list = value;
        printf("%s\"%s\": ", i ? ", " : "{", field->name);
        if (field->type->kind == KIND_UINT) {
            printf("%" PRIu64, *(const uint64_t *)value);
        } else if (field->type->kind == KIND_BOOL) {
            fputs(*(const bool *)value ? "true" : "false", stdout);
        } else if (field->type->kind == KIND_STR) {
            cli_put_json_string(stdout, *(const field_str *)value);
        } else if (field->type->kind == KIND_NUMBER) {
            printf("%g", number_to_real(*(const struct number *)value));
        } else {
            putchar('[');
            for (size_t j = 0; j < list->count; j++) {
                fputs(j ? ",\n  " : "\n  ", stdout);
                print_json(field->type->record(), list->items + j * field->type->record()->size);
            }
            putchar(']');
        }
    }
    putchar('}');
}

static int status_main(int argc, char **argv) {
    bool json = cli_wants_json(argc, argv);
    struct kept_message *reply;
    cls_status status = status_fetch(false, &reply);
    if (status)
        return cli_report(status);
    if (json) {
        print_json(schema_of(OP_daemon_status), (const char *)&reply->message.as.daemon_status);
        putchar('\n');
    } else {
        status_print(stdout, &reply->message.as.daemon_status, NULL);
    }
    message_destroy(reply);
    return EXIT_OK;
}

const struct cli_command command_status = {
    "status", "show devices, users, sessions and the queue",
    "usage: clserve status [--json]\n\n"
    "Shows every device, and your own use and sessions; an administrator sees everyone's.\n",
    status_main, ASKS_DAEMON};

static int end_main(int argc, char **argv) {
    cli_next_option(argc, argv, "", NULL);
    if (optind + 1 != argc)
        cli_usage_error("end takes one session's name or number");
    char *rest;
    struct msg_end query = {argv[optind], strtoull(argv[optind], &rest, 10)};
    if (*rest)
        query.session = 0;
    struct settings settings;
    cls_status status = settings_init(&settings, &cli_connect_options);
    if (!status)
        status =
            supervisor_ask(&settings, OP_end, &query, OP_done, settings_deadline(&settings), NULL);
    settings_release(&settings);
    return cli_report(status);
}

const struct cli_command command_end = {
    "end", "end a session, with its kernels and arrays",
    "usage: clserve end NAME|NUMBER\n\n"
    "Ends one of your sessions at once. An administrator may end anyone's, by its number.\n",
    end_main, ASKS_DAEMON};
