/* Creates kernels. */
#include "common/base/allocate.h"
#include "daemon/worker/core/session.h"
#include "describe.h"

static void kernel_release(struct session *session, struct object *object) {
    struct kernel *kernel = (struct kernel *)object;
    loop_leave(session);
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
    loop_return(session);
    signature_release(&kernel->signature);
    message_destroy(kernel->described);
    free(kernel->set);
    object_drop(session, (struct object *)kernel->program);
}

const struct object_type kernel_type = {"kernel", sizeof(struct kernel), CL_INVALID_KERNEL,
                                        kernel_release};

struct creation {
    struct command command;
    struct program *program;
    char *name;
    bool raw;
    struct bytes expected; /* its own */
};

static cls_status refuse_name(const struct creation *creation, struct error *error) {
    char *names = program_kernel_names(creation->program);
    for (char *at = names; (at = strchr(at, ';'));)
        *at = ' ';
    error_format(error, CLS_E_NOT_FOUND, CL_INVALID_KERNEL_NAME,
                 "the program has no kernel \"%.200s\"; it has: %s", creation->name,
                 *names ? names : "none (mark the function `kernel`)");
    free(names);
    return CLS_E_NOT_FOUND;
}

static cls_status open_kernel(struct creation *creation, struct error *error) {
    struct kernel *kernel = command_created(&creation->command);
    cl_int result;
    kernel->handle = clCreateKernel(creation->program->handle, creation->name, &result);
    if (result == CL_INVALID_KERNEL_NAME)
        return refuse_name(creation, error);
    if (result)
        return error_from_opencl(error, "clCreateKernel", result);
    if (describe_kernel(creation->program, kernel->handle, creation->name, creation->raw,
                        &kernel->described, error))
        return error_prefix(error, "kernel %s", creation->name);
    /* The worker keeps the signature as the client will see it, so both check against the same. */
    const struct msg_signature *described = &kernel->described->message.as.signature;
    struct bytes expected = creation->command.rebuilds ? (struct bytes){0} : creation->expected;
    if (describe_check_stamp(described->stamp, expected, "it the signature", error) ||
        signature_init(&kernel->signature, described, error))
        return error_prefix(error, "kernel %s", creation->name);
    kernel->set = allocate(kernel->signature.count * sizeof *kernel->set);
    return CLS_OK;
}

static enum step create_step(struct command *command) {
    struct error error;
    loop_leave(command->session);
    cls_status status = open_kernel((struct creation *)command, &error);
    loop_return(command->session);
    return status ? command_fail(command, &error) : STEP_DONE;
}

static void create_reply(struct command *command) {
    const struct kernel *kernel = command_created(command);
    if (command->failure || ((struct creation *)command)->expected.size)
        command_reply(command, (struct bytes){0});
    else
        session_send(command->session, OP_signature, command->tag,
                     &kernel->described->message.as.signature);
}

static void create_release(struct command *command) {
    struct creation *creation = (struct creation *)command;
    free(creation->name);
    free((void *)creation->expected.data);
}

void handle_kernel(struct session *session, const struct message *message) {
    static const struct command_type type = {.size = sizeof(struct creation),
                                             .step = create_step,
                                             .reply = create_reply,
                                             .release = create_release};
    const struct msg_kernel *request = &message->as.kernel;
    struct error error;
    struct program *program = object_find(session, request->program, &program_type, &error);
    struct object *kernel = object_define(session, message, request->id, &kernel_type,
                                          program ? program->object.context : NULL);
    if (!kernel)
        return;
    struct creation *creation = command_create(session, message, &type, 2, 0);
    command_use(&creation->command, kernel, ACCESS_CREATE);
    if (program)
        command_use_as(&creation->command, &program->object, 0, request->program);
    else
        command_fail(&creation->command, &error);
    if (program && !request->raw)
        ((struct kernel *)kernel)->program = object_hold(&program->object);
    creation->program = program;
    creation->name = allocate_copy(request->name, strlen(request->name));
    creation->raw = request->raw;
    creation->expected = (struct bytes){allocate_copy(request->expect.data, request->expect.size),
                                        request->expect.size};
    command_enqueue_on(&creation->command, session->queues.builder);
}

struct question {
    struct command command;
    struct kept_message *request;
    kernel_answer *answer;
};

static enum step question_step(struct command *command) {
    return STEP_DONE;
}

static void question_reply(struct command *command) {
    struct question *question = (struct question *)command;
    if (command->failure)
        command_reply(command, (struct bytes){0});
    else
        question->answer(command->session, &question->request->message,
                         (struct kernel *)command->uses[0].object);
}

static void question_release(struct command *command) {
    message_destroy(((struct question *)command)->request);
}

void kernel_ask(struct session *session, const struct message *message, uint64_t id,
                kernel_answer *answer) {
    static const struct command_type type = {.size = sizeof(struct question),
                                             .step = question_step,
                                             .reply = question_reply,
                                             .release = question_release};
    struct error error;
    struct kernel *kernel = object_find(session, id, &kernel_type, &error);
    if (!kernel) {
        session_refuse(session, message, &error);
    } else if (!kernel->object.pending && !kernel->object.failure) {
        answer(session, message, kernel);
    } else {
        struct question *question = command_create(session, message, &type, 1, 0);
        question->request = allocated(message_keep(message));
        question->answer = answer;
        command_use_as(&question->command, &kernel->object, 0, id);
        command_enqueue_on(&question->command, session->queues.builder);
    }
}

static void try_arg(struct session *session, const struct message *message, struct kernel *kernel) {
    static const char zeros[MAX_PATTERN_BYTES];
    const struct msg_try_arg *request = &message->as.try_arg;
    cl_int result = CL_INVALID_ARG_INDEX;
    if (request->index < kernel->signature.count) {
        kernel->set[request->index].size = 0;
        result =
            request->size > sizeof zeros
                ? CL_INVALID_ARG_SIZE
                : clSetKernelArg(kernel->handle, (cl_uint)request->index, request->size, zeros);
    }
    if (!result) {
        session_confirm(session, message);
        return;
    }
    struct error error;
    error_from_opencl(&error, "clSetKernelArg", result);
    session_refuse(session, message, &error);
}

void handle_try_arg(struct session *session, const struct message *message) {
    kernel_ask(session, message, message->as.try_arg.kernel, try_arg);
}
