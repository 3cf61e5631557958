/* Reads the arrays that a named session keeps, for a job that starts from them. */
#include "kept.h"

#include <string.h>

/* The worker's `error` in reply is a refusal. */
static cls_status ask(struct helper *helper, enum op op, const void *body, struct message *answer,
                      bool *is_refusal, struct error *error) {
    if (worker_call(helper, op, body, answer, error))
        return error->code;
    *is_refusal = answer->op == OP_error;
    return *is_refusal ? error_from_message(error, &answer->as.error) : CLS_OK;
}

static cls_status describe(const struct message *answer, uint64_t id, struct kept_array *array,
                           struct error *error) {
    const struct msg_recalled *about = &answer->as.recalled;
    struct array_type type;
    if (answer->op != OP_recalled)
        return error_set(error, CLS_E_PROTOCOL, "the worker answered recall with %.80s",
                         answer->name);
    if (array_type_parse(&type, about->dtype, about->shape.count, about->shape.items, error))
        return error->code;
    *array = (struct kept_array){message_keep(answer), type, about->id == id};
    return array->answer ? CLS_OK : error_no_memory(error);
}

/* Reading one element finds poison before the job has been changed. */
static cls_status check_sound(struct helper *helper, const struct msg_recall *request,
                              uint64_t size, bool *is_refusal, struct error *error) {
    struct message answer;
    struct error ignored;
    struct msg_read first = {.array = request->id, .size = size};
    if (!ask(helper, OP_read, &first, &answer, is_refusal, error))
        return CLS_OK;
    connection_send(&helper->worker, OP_release, 0, &(struct msg_release){request->id}, &ignored);
    return error_prefix(error, "the job cannot start from \"%.255s\"", request->name);
}

cls_status kept_recall(struct helper *helper, const struct msg_recall *request,
                       struct kept_array *array, bool *is_refusal, struct error *error) {
    struct message answer;
    *array = (struct kept_array){0};
    *is_refusal = strcmp(request->kind, "array") != 0;
    if (*is_refusal)
        return error_set(error, CLS_E_UNSUPPORTED,
                         "a job can recall only arrays; build its programs in the recording");
    if (ask(helper, OP_recall, request, &answer, is_refusal, error) ||
        describe(&answer, request->id, array, error))
        return error->code;
    if (!array->is_new || !array->type.bytes)
        return CLS_OK;
    return check_sound(helper, request, dtype_size(array->type.dtype), is_refusal, error);
}

cls_status kept_copy(struct helper *helper, uint64_t id, uint64_t size, uint64_t start,
                     struct error *error) {
    struct message message;
    uint64_t copied = 0;
    /* A failure shows in what is received. */
    connection_send(&helper->worker, OP_read, 1, &(struct msg_read){.array = id, .size = size},
                    error);
    do {
        if (worker_receive(helper, &message, NEVER, error))
            return error->code;
        if (message.op != OP_data)
            continue;
        struct bytes data = message.as.data.data;
        if (message.as.data.offset != copied || data.size > size - copied)
            return error_set(error, CLS_E_PROTOCOL,
                             "the worker sent bytes that were not asked for");
        if (!spool_write_at(helper->requests, data.data, data.size, start + copied))
            return spool_fail(error, "store the job's inputs");
        copied += data.size;
    } while (!op_is_reply(message.op));
    if (message.op == OP_error)
        return error_from_message(error, &message.as.error);
    return copied == size ? CLS_OK
                          : error_set(error, CLS_E_PROTOCOL, "the worker left a read unfinished");
}

cls_status kept_leave(struct helper *helper, struct error *error) {
    struct message answer;
    return worker_call(helper, OP_leave, &(struct msg_leave){}, &answer, error);
}
