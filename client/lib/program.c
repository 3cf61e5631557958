/* Programs. */
#include "client/core/core.h"
#include "program_text.h"

#include <errno.h>
#include <string.h>

static void release(struct handle *handle) {
    cls_program *program = (cls_program *)handle;
    message_destroy(program->built);
    buffer_release(&program->log);
    program_text_drop(program->text);
}

cls_program *program_create(cls_session *session, cls_context *context) {
    cls_program *program = handle_create(session, sizeof *program, context);
    if (program)
        program->handle.release = release;
    return program;
}

static cls_status send_sources(cls_session *session, struct sources *sources, cls_context *context,
                               cls_program **out) {
    cls_program *program = program_create(session, context);
    if (!program)
        return thread_error()->code;
    struct msg_program request = {0};
    struct buffer headers = {0};
    cls_status status = build_describe(sources, &request, &headers);
    if (!status &&
        !(program->text = program_text_create(request.source, request.options, request.headers)))
        status = CLS_E_MEMORY;
    if (!status)
        status = build_send(&program->handle, request, (struct build_input){sources}, &program->log,
                            &program->built);
    buffer_release(&headers);
    if (status)
        handle_destroy(&program->handle);
    else
        *out = program;
    return status;
}

/* `path` is NULL unless the source came from a file. */
static cls_status build(cls_session *session, struct bytes source, const char *path,
                        const cls_build_options *given, cls_program **out) {
    cls_build_options options;
    cls_status status = options_read(&options, sizeof options, given);
    if (status || (status = session_check(session)))
        return status;
    struct sources sources;
    struct source_options how = build_source_options(&options);
    how.platform = cls_session_device(session)->platform;
    how.path = options.file ? options.file : path;
    status = sources_collect(&sources, source.data, source.size, &how, thread_error());
    if (!status)
        status = send_sources(session, &sources, options.context, out);
    sources_release(&sources);
    return status;
}

cls_status cls_program_build(cls_session *session, const char *source,
                             const cls_build_options *options, cls_program **program) {
    *program = NULL;
    if (!source)
        return fail_null("the source");
    return build(session, (struct bytes){source, strlen(source)}, NULL, options, program);
}

cls_status cls_program_build_file(cls_session *session, const char *path,
                                  const cls_build_options *options, cls_program **program) {
    *program = NULL;
    if (!path)
        return fail_null("the path");
    struct buffer text = {0};
    int problem = buffer_read_file(&text, path, MAX_FRAME_BYTES);
    cls_status status =
        problem ? fail(problem == ENOENT ? CLS_E_NOT_FOUND : CLS_E_SYSTEM, "cannot read %s: %s",
                       path, strerror(problem))
                : build(session, (struct bytes){text.data, text.size}, path, options, program);
    buffer_release(&text);
    return status;
}

const char *cls_program_log(const cls_program *program) {
    return program->log.failed ? "" : program->log.data;
}

const char *cls_program_kernel_name(const cls_program *program, size_t index) {
    struct strs names = program->built->message.as.built.kernels;
    return index < names.count ? names.items[index] : NULL;
}

void cls_program_destroy(cls_program *program) {
    handle_destroy((struct handle *)program);
}
