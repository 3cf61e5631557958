/* The `migrate` request. */
#include "daemon/worker/core/context.h"
#include "daemon/worker/core/session.h"
#include "daemon/worker/memory/image.h"

struct migration {
    struct command command;
    size_t count; /* its first uses are the arrays and images */
    bool host;
};

static enum step step(struct command *command) {
    const struct migration *migration = (struct migration *)command;
    cl_mem *memories = command->extra;
    cl_uint count = 0;
    for (size_t i = 0; i < migration->count; i++) {
        const struct array *array = (struct array *)command->uses[i].object;
        if (!context_matches(command, &array->object))
            return STEP_DONE;
        if (*array_handle(array))
            memories[count++] = *array_handle(array);
    }
    if (!count)
        return STEP_SUBMITTED;
    return command_submitted(
        command, "clEnqueueMigrateMemObjects",
        clEnqueueMigrateMemObjects(command->queue->handle, count, memories,
                                   migration->host ? CL_MIGRATE_MEM_OBJECT_HOST : 0, 0, NULL,
                                   command_event(command)));
}

void handle_migrate(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct migration), .step = step};
    const struct msg_migrate *request = &message->as.migrate;
    size_t count = request->arrays.count + request->images.count;
    struct migration *migration =
        command_create(session, message, &type, count, count * sizeof(cl_mem));
    migration->count = count;
    migration->host = request->host;
    for (size_t i = 0; i < request->arrays.count; i++)
        command_use_id(&migration->command, request->arrays.items[i], &array_object_type, 0);
    for (size_t i = 0; i < request->images.count; i++)
        command_use_id(&migration->command, request->images.items[i], &image_type, 0);
    command_enqueue(&migration->command, request->queue, request->after);
}
