/* The `share` request. */
#include "shared.h"

#include "common/os/descriptor.h"
#include "common/os/shared_memory.h"
#include "connection.h"
#include "daemon/worker/core/context.h"
#include "daemon/worker/memory/quota.h"
#include "staging.h"

#define MAX_UNCLAIMED 1024

static void release(struct session *session, struct object *object) {
    struct shared *shared = (struct shared *)object;
    if (list_linked(&shared->node))
        descriptor_close(shared->fd);
    list_remove(&shared->node);
    loop_leave(session);
    if (shared->pin)
        clReleaseMemObject(shared->pin);
    pages_unmap(shared->memory, shared->size);
    loop_return(session);
    quota_unreserve_shared(session, shared->counted);
    if (shared->released_tag)
        session_send(session, OP_done, shared->released_tag, &(struct msg_done){0});
}

const struct object_type shared_type = {"shared memory", sizeof(struct shared), CL_INVALID_HOST_PTR,
                                        release};

static enum step pin(struct command *command) {
    struct session *session = command->session;
    struct shared *shared = command_created(command);
    struct error error;
    if (quota_reserve_shared(session, shared->size, &error))
        return command_fail(command, &error);
    shared->counted = shared->size;
    /* A driver refuses to wrap more than one allocation; such memory works unpinned. */
    if (shared->size > session->device->about.max_allocation)
        return STEP_DONE;
    loop_leave(session);
    cls_status status = staging_pin(session, shared->memory, shared->size, &shared->pin, &error);
    loop_return(session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

static struct bytes encode_again(const struct command *command, struct buffer *room) {
    const struct shared *shared = command_created(command);
    struct msg_share request = {command->uses[0].id, shared->size, descriptor_inode(shared->fd)};
    return command_encode(command, &request, room);
}

/* Threads of one client may pass their descriptors in another order than they send their requests.
 */
static int take_descriptor(struct session *session, uint64_t inode) {
    struct buffer *unclaimed = &session->connection->sharing.unclaimed;
    if (!inode)
        return session->is_restoring ? -1 : connection_take_descriptor(session);
    for (int fd; !session->is_restoring && unclaimed->size < MAX_UNCLAIMED * sizeof fd &&
                 (fd = connection_take_descriptor(session)) >= 0;)
        buffer_append(unclaimed, &fd, sizeof fd);
    int *fds = (void *)unclaimed->data;
    for (size_t i = 0; i < unclaimed->size / sizeof *fds; i++) {
        int fd = fds[i];
        if (descriptor_inode(fd) == inode) {
            unclaimed->size -= sizeof fd;
            fds[i] = fds[unclaimed->size / sizeof fd];
            return fd;
        }
    }
    return -1;
}

void sharing_close_unclaimed(struct sharing *sharing) {
    const int *fds = (const void *)sharing->unclaimed.data;
    for (size_t i = 0; i < sharing->unclaimed.size / sizeof *fds; i++)
        descriptor_close(fds[i]);
    buffer_release(&sharing->unclaimed);
}

void handle_share(struct session *session, const struct message *message) {
    static const struct command_type type = {
        .size = sizeof(struct command), .step = pin, .request = encode_again};
    const struct msg_share *request = &message->as.share;
    int fd = take_descriptor(session, request->inode);
    struct command *command =
        context_begin_creation(session, message, request->id, 0, &shared_type, &type, 0);
    if (!command) {
        descriptor_close(fd);
        return;
    }
    struct shared *shared = command_created(command);
    struct error error;
    void *memory = NULL;
    if (fd < 0 ? error_set(&error, CLS_E_UNSUPPORTED, "share: no descriptor came with it")
               : memfd_map(fd, request->size, &memory, &error))
        command_fail(command, &error);
    if ((shared->fd = fd) >= 0)
        list_append(&session->connection->sharing.all, &shared->node);
    shared->memory = memory;
    shared->size = request->size;
    command_enqueue_on(command, session->queues.allocator);
}
