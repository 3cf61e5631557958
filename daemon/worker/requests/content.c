/* The content of builds that come by digest, and the `supply` request. */
#include "content.h"

#include "common/base/allocate.h"
#include "daemon/common/store.h"
#include "daemon/worker/core/session.h"

#include <inttypes.h>

static const struct msg_program *request_of(const struct build *build) {
    return &build->request->message.as.program;
}

static bool lacks_content(const struct build *build) {
    return request_of(build)->digest.size && !content_is_given(request_of(build));
}

static void ask_client(struct build *build) {
    struct command *command = &build->command;
    command->awaits_client = true;
    session_send(command->session, OP_missing, command->tag, &(struct msg_missing){});
}

/* A binary is loaded, and then built. The first of the two stores it for the second. */
static bool follows_its_twin(const struct build *build) {
    const struct queue *builder = build->command.session->queues.builder;
    LIST_EACH (struct command, earlier, &builder->pending, node)
        if (earlier->op == OP_program &&
            digest_matches(&((struct build *)earlier)->digest, request_of(build)->digest))
            return true;
    return false;
}

void content_look_for(struct build *build) {
    struct bytes digest = request_of(build)->digest;
    bool is_restored = build->command.session->is_restoring;
    if (!digest.size || build->command.failure)
        return;
    if (digest.size != sizeof build->digest || (!build->command.tag && !is_restored)) {
        struct error error;
        error_format(&error, CLS_E_INVALID, 0,
                     "program: a \"digest\" has %d bytes, and needs the request to have a tag",
                     DIGEST_BYTES);
        command_fail(&build->command, &error);
        return;
    }
    memcpy(&build->digest, digest.data, digest.size);
    if (lacks_content(build) && !is_restored && !store_may_have(&build->digest) &&
        !follows_its_twin(build))
        ask_client(build);
}

/* False if the bytes are no program's content. */
static bool adopt(struct build *build, struct bytes bytes) {
    struct kept_message *content = message_keep(&(struct message){.frame = bytes});
    bool fits = content && content->message.op == OP_program &&
                content_is_given(&content->message.as.program);
    if (fits) {
        struct msg_program request = *request_of(build);
        content_assign(&request, &content->message.as.program);
        struct kept_message *whole = allocated(message_create(OP_program, &request));
        message_destroy(build->request);
        build->request = whole;
    }
    message_destroy(content);
    return fits;
}

static bool load(struct build *build) {
    struct session *session = build->command.session;
    struct buffer stored = {0};
    loop_leave(session);
    bool is_found = store_load(&build->digest, &stored, MAX_CONTENT_BYTES);
    loop_return(session);
    build->is_in_store = is_found && adopt(build, (struct bytes){stored.data, stored.size});
    buffer_release(&stored);
    return build->is_in_store;
}

bool content_obtain(struct build *build) {
    if (lacks_content(build) && !build->command.awaits_client && !load(build))
        ask_client(build);
    return !lacks_content(build);
}

void content_store(const struct msg_program *request) {
    struct buffer content = {0};
    content_encode(&content, request);
    if (!content.failed)
        store_put(content.data, content.size);
    buffer_release(&content);
}

void handle_supply(struct session *session, const struct message *message) {
    const struct msg_supply *request = &message->as.supply;
    struct command *command = command_find(session, request->build);
    struct error error;
    /* The client may have sent it before it heard of the failure. */
    if (command && command->op == OP_program && command->failure) {
        session_confirm(session, message);
        return;
    }
    if (!command || command->op != OP_program || !command->awaits_client) {
        error_format(&error, CLS_E_NOT_FOUND, 0,
                     "supply: no build with the tag %" PRIu64 " lacks its content", request->build);
        session_refuse(session, message, &error);
        return;
    }
    struct build *build = (struct build *)command;
    struct digest digest = digest_of(request->content.data, request->content.size);
    command->awaits_client = false;
    command_charge(command, request->content.size);
    if (!digest_matches(&build->digest, digest_bytes(&digest)) || !adopt(build, request->content)) {
        error_format(&error, CLS_E_INVALID, 0,
                     "supply: the bytes are not the content that the \"digest\" names");
        command_fail(command, &error);
    }
    queue_schedule(session, command->queue);
    session_confirm(session, message);
}
