/* A recorder whose worker is a named session's, from which the job copies kept arrays. */
#pragma once

#include "helper.h"

/* A kept array that the worker has given an id. */
struct kept_array {
    struct kept_message *answer; /* the worker's `recalled`, which the caller destroys */
    struct array_type type;
    bool is_new; /* else an earlier recall has the same memory, under the id in `answer` */
};

/* These block. After a failure with `*is_refusal`, the recording can go on. */
cls_status kept_recall(struct helper *helper, const struct msg_recall *request,
                       struct kept_array *array, bool *is_refusal, struct error *error);
/* Writes the array's bytes into the job's requests, from `start` on. */
cls_status kept_copy(struct helper *helper, uint64_t id, uint64_t size, uint64_t start,
                     struct error *error);
/* Frees the session for its next client. It fails if the session was taken over or has ended. */
cls_status kept_leave(struct helper *helper, struct error *error);
