/* Sends a `program` request, and translates its log. */
#include "build.h"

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
        unsigned long line = path ? strtoul(at + size + 1, &end, 10) : 0;
        if (line > added) {
            buffer_printf(log, "%s:%lu", path, line - added);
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

cls_status build_send(struct handle *handle, struct msg_program request,
                      const struct sources *sources, struct buffer *log,
                      struct kept_message **built) {
    request.id = handle->id;
    request.context = context_id(handle->context);
    cls_event *event = event_create(handle->session, 0);
    if (!event)
        return CLS_E_MEMORY;
    event->expected = OP_built;
    handle->exists = true;
    cls_status status = request_send(handle->session, OP_program, &request, event, -1);
    if (!status)
        status = event_await(event, &event->done);
    if (event->done && event->reply) {
        const struct message *reply = &event->reply->message;
        struct bytes given = status ? reply->as.error.log : reply->as.built.log;
        struct buffer text = {0};
        buffer_append(&text, given.data, given.size);
        translate(sources, buffer_text(&text), log);
        buffer_release(&text);
        if (status)
            thread_error_append((struct bytes){log->data, log->size});
    }
    buffer_text(log);
    if (!status) {
        *built = event->reply;
        event->reply = NULL;
    }
    cls_event_destroy(event);
    return status;
}
