/* Handles and their ids. */
#include "handle.h"

#include "common/base/opencl_error.h"
#include "request.h"

#include <stdlib.h>
#include <string.h>

uint32_t id_take(cls_session *session) {
    uint32_t id = 0;
    pthread_mutex_lock(&session->objects.lock);
    if (session->objects.free_ids.size) {
        session->objects.free_ids.size -= sizeof id;
        memcpy(&id, session->objects.free_ids.data + session->objects.free_ids.size, sizeof id);
    } else if (session->objects.last_id < MAX_OBJECT_ID) {
        id = ++session->objects.last_id;
    }
    pthread_mutex_unlock(&session->objects.lock);
    if (!id)
        (void)fail(CLS_E_LIMIT, "a session may have at most %zu objects", MAX_OBJECT_ID);
    return id;
}

void id_release(cls_session *session, uint32_t id, bool exists) {
    /* The worker reads requests in order, so the id is free as soon as this is sent. */
    if (exists && !session->failing)
        request_send_part(session, OP_release, 0, &(struct msg_release){id});
    pthread_mutex_lock(&session->objects.lock);
    buffer_append(&session->objects.free_ids, &id, sizeof id);
    pthread_mutex_unlock(&session->objects.lock);
}

void *handle_create_without_id(cls_session *session, size_t size, cls_context *context) {
    struct handle *handle = calloc(1, size);
    if (!handle) {
        (void)fail_no_memory();
        return NULL;
    }
    handle->session = session;
    handle->context = context;
    pthread_mutex_lock(&session->objects.lock);
    list_append(&session->objects.handles, &handle->node);
    pthread_mutex_unlock(&session->objects.lock);
    return handle;
}

void *handle_create(cls_session *session, size_t size, cls_context *context) {
    if (session_check(session) ||
        (context && handle_check(&context->handle, session, NULL, "context")))
        return NULL;
    struct handle *handle = handle_create_without_id(session, size, context);
    if (!handle)
        return NULL;
    handle->id = id_take(session);
    if ((handle->owns_id = handle->id != 0))
        return handle;
    handle_destroy(handle);
    return NULL;
}

cls_status handle_establish(struct handle *handle, enum op op, const void *body, enum op expected,
                            struct kept_message **reply) {
    cls_status status = request_call(handle->session, op, body, expected, reply);
    handle->exists = true;
    if (status)
        handle_destroy(handle);
    return status;
}

static void free_handle(struct handle *handle) {
    if (handle->release)
        handle->release(handle);
    free(handle->recipe);
    free(handle);
}

void handle_destroy(struct handle *handle) {
    if (!handle || session_is_inherited(handle->session))
        return;
    cls_session *session = handle->session;
    if (handle->owns_id)
        id_release(session, handle->id, handle->exists);
    pthread_mutex_lock(&session->objects.lock);
    list_remove(&handle->node);
    pthread_mutex_unlock(&session->objects.lock);
    free_handle(handle);
}

cls_status handle_check(const struct handle *handle, const cls_session *session,
                        const cls_context *context, const char *what) {
    if (!handle)
        return fail(CLS_E_INVALID, "the %s is NULL", what);
    if (handle->session != session || handle->context != context)
        return fail_opencl(CLS_E_INVALID, OPENCL_INVALID_CONTEXT, "the %s is of another %s", what,
                           handle->session != session ? "session" : "context than the queue");
    return CLS_OK;
}

void handles_release(cls_session *session) {
    LIST_EACH (struct handle, handle, &session->objects.handles, node)
        free_handle(handle);
    buffer_release(&session->objects.free_ids);
}
