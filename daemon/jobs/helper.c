/* A job helper's connections: to its supervisor, a client and a worker. */
#include "helper.h"

#include <string.h>

cls_status connection_send(struct connection *connection, enum op op, uint64_t tag,
                           const void *body, struct error *error) {
    link_send(&connection->link, op, tag, body);
    return link_flush_until(&connection->link, NEVER, error);
}

cls_status connection_send_file(struct connection *connection, uint64_t tag, int fd,
                                uint64_t offset, uint64_t size, struct error *error) {
    static char chunk[CHUNK_BYTES];
    cls_status status = CLS_OK;
    for (uint64_t sent = 0; sent < size && !status; sent += sizeof chunk) {
        size_t part = LESSER(size - sent, sizeof chunk);
        if (!spool_read_at(fd, chunk, part, offset + sent))
            return spool_fail(error, "read the job's file");
        link_send_borrowed(&connection->link, tag,
                           &(struct msg_data){.offset = sent, .data = {chunk, part}});
        status = link_flush_until(&connection->link, NEVER, error);
    }
    return status;
}

cls_status supervisor_call(struct helper *helper, enum op op, const void *body,
                           struct error *error) {
    struct message *reply = &helper->answer;
    cls_status status = connection_send(&helper->supervisor, op, 0, body, error);
    if (!status)
        status = link_receive_until(&helper->supervisor.link, reply, NEVER, error);
    return !status && reply->op == OP_error ? error_from_message(error, &reply->as.error) : status;
}

void client_reply(struct helper *helper, enum op op, uint64_t tag, const void *body) {
    if (tag)
        link_send(&helper->client.link, op, tag, body);
}

void client_confirm(struct helper *helper, uint64_t tag) {
    client_reply(helper, OP_done, tag, &(struct msg_done){0});
}

cls_status worker_open(struct helper *helper, struct msg_hello hello, bool tell_client,
                       struct error *error) {
    static const char *const features[] = {"waiting"};
    hello.features = (struct strs){features, tell_client};
    hello.token = NULL;
    hello.job = hello.control = false;
    /* If this fails, the supervisor may still have said why. */
    connection_send(&helper->worker, OP_hello, 0, &hello, error);
    for (;;) {
        struct message message;
        cls_status status = worker_receive(helper, &message, NEVER, error);
        if (!status && message.op == OP_waiting && tell_client)
            status = connection_send(&helper->client, OP_waiting, 0, &message.as.waiting, error);
        if (status)
            return status;
        if (message.op != OP_welcome)
            continue;
        if (!message.as.welcome.device)
            return error_set(error, CLS_E_PROTOCOL, "the worker's welcome names no device");
        return (helper->welcome = message_keep(&message)) ? CLS_OK : error_no_memory(error);
    }
}

cls_status worker_receive(struct helper *helper, struct message *message, uint64_t deadline,
                          struct error *error) {
    cls_status status = link_receive_until(&helper->worker.link, message, deadline, error);
    if (!status && message->op == OP_error && !message->tag)
        return error_from_message(error, &message->as.error);
    if (status == CLS_E_DISCONNECTED && helper->welcome) {
        struct msg_cause query = {helper->welcome->message.as.welcome.session};
        struct error cause;
        if (supervisor_call(helper, OP_cause, &query, &cause))
            *error = cause;
        return error->code;
    }
    return status;
}

cls_status worker_call(struct helper *helper, enum op op, const void *body, struct message *answer,
                       struct error *error) {
    /* A failure shows in what is received. */
    connection_send(&helper->worker, op, 1, body, error);
    do {
        if (worker_receive(helper, answer, NEVER, error))
            return error->code;
    } while (!op_is_reply(answer->op));
    return CLS_OK;
}

bool op_is_reply(enum op op) {
    static const bool replies[OP_COUNT] = {
#define REPLY(name, ...) [OP_##name] = true,
#include "protocol/wire/messages/table.def"
    };
    return replies[op];
}
