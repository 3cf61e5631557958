/* Creates programs and their kernels in the worker. */
#include "build.h"

#include "protocol/wire/content.h"
#include "reader.h"
#include "request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The user's name for the file that the compiler calls `word`, and the lines that we put before its
 * text. NULL for any other word. */
static const char *origin_of(const struct sources *sources, const char *word, size_t size,
                             size_t *added) {
    *added = sources->added_lines;
    if (size == strlen("<kernel>") && !memcmp(word, "<kernel>", size))
        return sources->path;
    *added = 1;
    for (size_t i = 0; i < sources->file_count; i++) {
        size_t own = sources->files[i].name ? strlen(sources->files[i].name) : size;
        if (size > own && word[size - own - 1] == '/' &&
            !memcmp(word + size - own, sources->files[i].name, own))
            return sources->files[i].path;
    }
    return NULL;
}

/* NVIDIA's compiler ignores #line in its log. */
static void translate(const struct sources *sources, const char *at, struct buffer *log) {
    while (*at) {
        size_t size = strcspn(at, " :\n"), added = 0;
        bool located = at[size] == ':' && isdigit((unsigned char)at[size + 1]);
        const char *path = sources && located ? origin_of(sources, at, size, &added) : NULL;
        char *end = NULL;
        size_t line = path ? strtoul(at + size + 1, &end, 10) : 0;
        if (line > added) {
            buffer_printf(log, "%s:%zu", path, line - added);
            at = end;
        } else {
            buffer_append(log, at, size + !size);
            at += size + !size;
        }
    }
}

struct source_options build_source_options(const cls_build_options *options) {
    return (struct source_options){.path = options->file,
                                   .compiler = options->options,
                                   .dirs = options->include_dirs,
                                   .dir_count = options->include_dir_count,
                                   .defines = options->defines,
                                   .define_count = options->define_count};
}

cls_status build_describe(struct sources *sources, struct msg_program *request,
                          struct buffer *headers) {
    for (size_t i = 0; i < sources->file_count; i++) {
        const struct source_file *file = &sources->files[i];
        struct msg_header header = {file->name, {file->text.data, file->text.size}};
        if (file->name)
            buffer_append(headers, &header, sizeof header);
    }
    request->source = (struct bytes){sources->main.data, sources->main.size};
    request->options = buffer_text(&sources->options);
    request->headers =
        (field_list_header){(const void *)headers->data, headers->size / sizeof(struct msg_header)};
    return headers->failed ? fail_no_memory() : CLS_OK;
}

static void put_log(const struct sources *sources, struct bytes given, struct buffer *log) {
    struct buffer text = {0};
    buffer_append(&text, given.data, given.size);
    translate(sources, buffer_text(&text), log);
    buffer_release(&text);
}

static bool has_text(struct bytes bytes, const char *text) {
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static bool names_the_time(struct bytes text) {
    return has_text(text, "__TIME") || has_text(text, "__DATE");
}

/* False where the result can depend on more than the request: on the time, or on a file of the
 * daemon's that an option such as -include names. */
static bool is_repeatable(const struct msg_program *request) {
    struct bytes options = {request->options, strlen(request->options)};
    bool varies = names_the_time(request->source) || names_the_time(options) ||
                  !strncmp(request->options, "-i", 2) || has_text(options, " -i");
    for (size_t i = 0; i < request->headers.count; i++)
        varies |= names_the_time(request->headers.items[i].text);
    return !varies;
}

/* `content` is the digest of the request's. The recipes of a link's inputs stand in for that. */
static bool find_key(const struct handle *handle, struct msg_program request,
                     struct build_input input, const struct digest *content, struct digest *key) {
    struct buffer parts = {0};
    bool is_known = is_repeatable(&request);
    buffer_append(&parts, content, sizeof *content);
    for (size_t i = 0; is_known && i < request.inputs.count; i++)
        if ((is_known = input.linked[i]->recipe))
            buffer_append(&parts, &input.linked[i]->recipe->key, sizeof(struct digest));
    content_assign(&request, &(struct msg_program){0});
    request.id = request.context = request.inputs.count = 0;
    request.digest = (struct bytes){parts.data, parts.size};
    is_known =
        is_known && !parts.failed &&
        answer_key(context_recipe(handle->session, handle->context), OP_program, &request, key);
    buffer_release(&parts);
    return is_known;
}

static bool is_storable(const cls_session *session, const struct buffer *content) {
    return strs_contain(session->channel.welcome->message.as.welcome.features, "store") &&
           !content->failed && content->size <= MAX_CONTENT_BYTES;
}

/* Returns whether the daemon has been given this content before, and notes that now it has. */
static bool note_stored(cls_session *session, const struct digest *content) {
    struct question question = {&session->answers->origin, OP_supply,
                                &(struct msg_supply){.content = digest_bytes(content)}};
    bool was_stored = question_is_proven(session, question);
    if (!was_stored)
        question_prove(session, question);
    return was_stored;
}

/* A build on its way, for a session that remembers answers. */
struct shortcuts {
    struct digest content;
    struct presumption presumption;
    bool has_key;
    struct kept_message *remembered;
};

/* Takes out of the request what the daemon has, and looks for its answer. */
static void find_shortcuts(const struct handle *handle, struct msg_program *request,
                           struct build_input input, struct shortcuts *found) {
    cls_session *session = handle->session;
    struct presumption *presumption = &found->presumption;
    struct buffer *content = &presumption->content;
    content_encode(content, request);
    if (!content->failed) {
        found->content = digest_of(content->data, content->size);
        found->has_key = find_key(handle, *request, input, &found->content, &presumption->key);
    }
    if (found->has_key)
        found->remembered = answer_cache_get(&session->answers->cache, &presumption->key, OP_built);
    if ((presumption->was_remembered = found->remembered != NULL)) {
        request->expect = found->remembered->message.as.built.stamp;
        /* The same probe of the types as last time is in the driver's cache. */
        request->describe = input.raw ? NULL : request->describe;
    }
    if (content_is_given(request) && is_storable(session, content))
        request->digest = digest_bytes(&found->content);
    if (request->digest.size && note_stored(session, &found->content))
        content_assign(request, &(struct msg_program){0});
    else
        buffer_release(content);
}

static cls_status await_build(cls_event *event, const struct sources *sources, struct buffer *log,
                              struct kept_message **built) {
    cls_status status = event_await(event, &event->done);
    if (!status) {
        *built = event->reply;
        event->reply = NULL;
    } else if (event->done && event->reply) {
        put_log(sources, event->reply->message.as.error.log, log);
        thread_error_append((struct bytes){log->data, log->size});
    }
    return status;
}

cls_status build_send(struct handle *handle, struct msg_program request, struct build_input input,
                      struct buffer *log, struct kept_message **built) {
    cls_session *session = handle->session;
    struct shortcuts shortcuts = {0};
    request.id = handle->id;
    request.context = context_id(handle->context);
    if (session->avoids_waits && !request.partial)
        request.describe = input.raw ? "raw" : "typed";
    if (session->answers)
        find_shortcuts(handle, &request, input, &shortcuts);
    /* Content that the worker asks for must not have a full backlog to get past. */
    unsigned roles = ROLE_BUILD | (shortcuts.presumption.content.size ? ROLE_STREAM : 0);
    cls_event *event = presumption_create_event(session, roles, shortcuts.presumption);
    cls_status status = event ? CLS_OK : CLS_E_MEMORY;
    if (!status) {
        event->expected = request.expect.size ? OP_done : OP_built;
        handle->exists = true;
        status = request_send(session, OP_program, &request, event, -1);
    }
    struct kept_message *answer = shortcuts.remembered;
    if (!status)
        status = answer ? session_keep_moving(session, true)
                        : await_build(event, input.sources, log, &answer);
    cls_event_destroy(event);
    if (!status)
        put_log(input.sources, answer->message.as.built.log, log);
    buffer_text(log);
    if (status) {
        message_destroy(answer);
        return status;
    }
    const struct digest *key = &shortcuts.presumption.key;
    if (shortcuts.has_key && !shortcuts.remembered)
        answer_cache_put(&session->answers->cache, key, OP_built, &answer->message.as.built);
    if (shortcuts.has_key)
        handle_set_recipe(handle, (struct recipe){*key, *key});
    *built = answer;
    return CLS_OK;
}

void notice_missing(cls_session *session, const struct message *message) {
    const cls_event *event = event_find(session, message->tag);
    struct buffer *content = event && event->presumption ? &event->presumption->content : NULL;
    if (!content || !content->size) {
        session_reject(session, message);
        return;
    }
    request_send_part(session, OP_supply, 0,
                      &(struct msg_supply){message->tag, {content->data, content->size}});
    buffer_release(content);
}

void builds_await(cls_session *session) {
    for (cls_event *build;
         !session_check(session) && (build = events_hold_open(session, ROLE_BUILD));) {
        (void)event_await(build, &build->done);
        cls_event_destroy(build);
    }
}

cls_status builds_mark(cls_session *session, cls_queue *queue, cls_event **event) {
    /* The worker builds one thing after another. */
    cls_event *last = session->avoids_waits ? events_hold_open(session, ROLE_BUILD) : NULL;
    struct order order;
    cls_status status = order_init(
        &order, session,
        CLS_OPTIONS(cls_order, .queue = queue, .after = &last, .after_count = last != NULL));
    cls_event_destroy(last);
    return status ? status : order_submit_nothing(&order, event);
}

static struct kept_message *find_listed(const struct msg_built *built, const char *name) {
    for (size_t i = 0; i < built->signatures.count; i++) {
        const struct msg_listed_signature *listed = &built->signatures.items[i];
        if (!strcmp(listed->name, name))
            return message_create(OP_signature,
                                  &(struct msg_signature){name, listed->params, listed->limits,
                                                          listed->attributes, listed->stamp});
    }
    return NULL;
}

/* `source` is the key of the remembered answer that has the signature, or NULL if it is fresh. */
static cls_status send_known_kernel(cls_session *session, struct msg_kernel request,
                                    const struct msg_signature *signature,
                                    const struct digest *source) {
    if (!source)
        return request_send(session, OP_kernel, &request, NULL, -1);
    cls_event *event =
        presumption_create_event(session, ROLE_BUILD, (struct presumption){true, *source});
    if (!event)
        return CLS_E_MEMORY;
    request.expect = signature->stamp;
    event->expected = request.expect.size ? OP_done : OP_signature;
    cls_status status = request_send(session, OP_kernel, &request, event, -1);
    cls_event_destroy(event);
    return status ? status : session_keep_moving(session, false);
}

cls_status build_open_kernel(struct handle *kernel, const struct handle *program,
                             const struct msg_built *built, const char *name, bool raw,
                             struct kept_message **signature) {
    cls_session *session = kernel->session;
    struct msg_kernel request = {kernel->id, program->id, name, raw};
    struct recipe recipe;
    bool has_key = answer_key(program->recipe, OP_kernel,
                              &(struct msg_kernel){.name = name, .raw = raw}, &recipe.key);
    *signature = find_listed(built, name);
    if (has_key) {
        recipe.answer = *signature ? program->recipe->answer : recipe.key;
        handle_set_recipe(kernel, recipe);
    }
    if (has_key && !*signature)
        *signature = answer_cache_get(&session->answers->cache, &recipe.key, OP_signature);
    kernel->exists = true;
    if (*signature)
        return send_known_kernel(session, request, &(*signature)->message.as.signature,
                                 has_key ? &recipe.answer : NULL);
    cls_status status = request_call(session, OP_kernel, &request, OP_signature, signature);
    if (!status && has_key)
        answer_cache_put(&session->answers->cache, &recipe.key, OP_signature,
                         &(*signature)->message.as.signature);
    return status;
}

/* Programs that keep their own cache of binaries hand them straight back. */
static void note_binaries_stored(cls_session *session, field_list_fact binaries) {
    for (size_t i = 0; i < binaries.count; i++) {
        struct buffer content = {0};
        content_encode(&content, &(struct msg_program){.binary = binaries.items[i].value});
        if (is_storable(session, &content)) {
            struct digest digest = digest_of(content.data, content.size);
            note_stored(session, &digest);
        }
        buffer_release(&content);
    }
}

cls_status build_get_binaries(const struct handle *program, struct kept_message **facts) {
    cls_session *session = program->session;
    struct msg_binaries request = {program->id, .store = session->answers != NULL};
    cls_status status = question_ask(
        session, (struct question){program->recipe, OP_binaries, &(struct msg_binaries){0}},
        &request, OP_facts, facts);
    if (!status && request.store)
        note_binaries_stored(session, (*facts)->message.as.facts.facts);
    return status;
}
