/* The files of a job that is being recorded, and the room that they take. These calls block. */
#pragma once

#include "helper.h"

struct recording {
    struct helper *helper;
    uint64_t request_bytes, result_bytes;
    uint64_t described; /* bytes of the job's state, which describes its outputs */
    uint64_t claimed;   /* bytes of its owner's quota */
    bool results_wait;  /* for room, which is not set aside for them */
    struct buffer frame;
};

void recording_init(struct recording *recording, struct helper *helper);
/* Appends a frame to the requests, and room for `extra` bytes after it. */
cls_status recording_append(struct recording *recording, enum op op, const void *body,
                            uint64_t extra, struct error *error);
/* Sets room aside for an output of `bytes`, whose description takes `described` more. */
cls_status recording_reserve_output(struct recording *recording, uint64_t bytes, uint64_t described,
                                    struct error *error);
/* Sets room aside for what the job's kernels will print. */
cls_status recording_reserve_printed(struct recording *recording, struct error *error);
