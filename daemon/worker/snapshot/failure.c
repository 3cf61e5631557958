/* Saves and restores failures. */
#include "failure.h"

static struct msg_saved_cause cause_of(const struct failure *failure) {
    return (struct msg_saved_cause){status_name(failure->code), failure->opencl, failure->request,
                                    failure->text};
}

field_saved_failure failure_to_saved(const struct failure *failure, struct failure_room *room) {
    if (!failure)
        return NULL;
    room->own = cause_of(failure);
    room->root = cause_of(failure->root);
    room->both =
        (struct msg_saved_failure){&room->own, failure->root == failure ? NULL : &room->root};
    return &room->both;
}

static struct failure *create(field_saved_cause cause, struct failure *root) {
    struct error error;
    if (!cause)
        return NULL;
    error_format(&error, status_parse(cause->code), (int)cause->opencl, "%s", cause->text);
    return failure_create(&error, cause->request, root);
}

void failure_from_saved(struct failure **slot, field_saved_failure saved) {
    struct failure *root = saved ? create(saved->root, NULL) : NULL;
    struct failure *failure = saved ? create(saved->own, root) : NULL;
    failure_assign(slot, failure);
    failure_assign(&failure, NULL);
    failure_assign(&root, NULL);
}
