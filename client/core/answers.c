/* Remembered answers: their keys, and the requests that rely on them. */
#include "answers.h"

#include "handle.h"
#include "protocol/wire/checker.h"
#include "request.h"

#include <stdlib.h>
#include <string.h>

/* A ring that is offered and does not arrive shows a UNIX socket that leads to another machine. */
static bool is_remote(const cls_session *session, const struct msg_welcome *welcome) {
    return strcmp(cls_session_transport(session), "unix") == 0
               ? strs_contain(welcome->features, "ring")
               : !session->memory;
}

/* A daemon can claim any compiler, so it must not be able to claim another daemon's keys. A token
 * is a secret between the user and one daemon, at whatever address. Elsewhere the URL is verified.
 */
static bool find_origin(const cls_session *session, const struct msg_welcome *welcome,
                        struct digest *key) {
    const cls_connect_options *options = &session->settings.options;
    const char *transport = cls_session_transport(session);
    bool has_token = !strcmp(transport, "tcp") || !strcmp(transport, "tls");
    const char *daemon = has_token ? options->token : options->url;
    struct buffer origin = {0};
    buffer_append(&origin, daemon, strlen(daemon) + 1);
    buffer_append(&origin, welcome->user, strlen(welcome->user) + 1);
    buffer_printf(&origin, "%s %zu ", CLSERVE_VERSION, session->device.index);
    buffer_append(&origin, welcome->compiler.data, welcome->compiler.size);
    bool is_found = !origin.failed;
    if (is_found)
        *key = digest_of(origin.data, origin.size);
    buffer_release(&origin);
    return is_found;
}

void answers_open(cls_session *session) {
    const struct msg_welcome *welcome = &session->channel.welcome->message.as.welcome;
    struct digest origin;
    /* The checker's debugger takes its input in the order of the launches, probes included. */
    session->avoids_waits = is_remote(session, welcome) && session->device.index != CHECKER_DEVICE;
    if (!session->avoids_waits || !welcome->compiler.size ||
        !find_origin(session, welcome, &origin) ||
        !(session->answers = calloc(1, sizeof *session->answers)))
        return;
    answer_cache_init(&session->answers->cache);
    session->answers->origin.key = origin;
}

void answers_close(cls_session *session) {
    if (!session->answers)
        return;
    answer_cache_release(&session->answers->cache);
    free(session->answers->late_failure);
    free(session->answers);
}

const struct recipe *context_recipe(cls_session *session, const cls_context *context) {
    if (context)
        return context->handle.recipe;
    return session->answers ? &session->answers->origin : NULL;
}

bool answer_key(const struct recipe *about, enum op op, const void *question, struct digest *key) {
    if (!about)
        return false;
    struct buffer whole = {0};
    buffer_append(&whole, &about->key, sizeof about->key);
    message_encode(&whole, op, 0, question, false);
    bool is_found = !whole.failed;
    if (is_found)
        *key = digest_of(whole.data, whole.size);
    buffer_release(&whole);
    return is_found;
}

void handle_set_recipe(struct handle *handle, struct recipe recipe) {
    if ((handle->recipe = malloc(sizeof recipe)))
        *handle->recipe = recipe;
}

bool question_is_proven(cls_session *session, struct question question) {
    struct digest key;
    return answer_key(question.about, question.op, question.body, &key) &&
           answer_cache_has(&session->answers->cache, &key);
}

void question_prove(cls_session *session, struct question question) {
    struct digest key;
    if (answer_key(question.about, question.op, question.body, &key))
        answer_cache_put(&session->answers->cache, &key, OP_done, &(struct msg_done){0});
}

static cls_status ask_for_proof(cls_session *session, struct question question,
                                const void *request) {
    if (question_is_proven(session, question))
        return CLS_OK;
    cls_status status = request_call(session, question.op, request, OP_done, NULL);
    if (!status)
        question_prove(session, question);
    return status;
}

cls_status question_ask(cls_session *session, struct question question, const void *request,
                        enum op expected, struct kept_message **reply) {
    struct digest key;
    cls_status status = session_check(session);
    if (status || expected == OP_done)
        return status ? status : ask_for_proof(session, question, request);
    bool has_key = answer_key(question.about, question.op, question.body, &key);
    if (has_key && (*reply = answer_cache_get(&session->answers->cache, &key, expected)))
        return CLS_OK;
    status = request_call(session, question.op, request, expected, reply);
    if (!status && has_key)
        answer_cache_put(&session->answers->cache, &key, expected, &(*reply)->message.as);
    return status;
}

cls_status handle_open(struct handle *handle, enum op op, const void *request,
                       const struct question *doubt) {
    cls_session *session = handle->session;
    cls_status status;
    if (session->avoids_waits && (!doubt || question_is_proven(session, *doubt))) {
        handle->exists = true;
        if ((status = request_send(session, op, request, NULL, -1)))
            handle_destroy(handle);
        return status;
    }
    status = handle_establish(handle, op, request, OP_done, NULL);
    if (!status && doubt)
        question_prove(session, *doubt);
    return status;
}

cls_event *presumption_create_event(cls_session *session, unsigned roles,
                                    struct presumption presumption) {
    cls_event *event = event_create(session, roles);
    if (event && (event->presumption = malloc(sizeof presumption))) {
        *event->presumption = presumption;
        return event;
    }
    cls_event_destroy(event);
    buffer_release(&presumption.content);
    (void)fail_no_memory();
    return NULL;
}

void presumption_destroy(struct presumption *presumption) {
    buffer_release(&presumption->content);
    free(presumption);
}

void presumption_fail(cls_event *event, const struct msg_error *error) {
    struct answers *answers = event->session->answers;
    if (!event->presumption->was_remembered)
        return;
    answer_cache_forget(&answers->cache, &event->presumption->key);
    struct buffer text = {0};
    char *none = NULL;
    buffer_printf(&text, "%s%s", error->message, error->log.size ? "\n" : "");
    buffer_append(&text, error->log.data, error->log.size);
    if (!*buffer_text(&text) ||
        !atomic_compare_exchange_strong(&answers->late_failure, &none, text.data))
        buffer_release(&text);
}

char *answers_take_failure(cls_session *session) {
    return session->answers ? atomic_exchange(&session->answers->late_failure, NULL) : NULL;
}
