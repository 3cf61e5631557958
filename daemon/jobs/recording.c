/* Grows the files of a job that is being recorded, within its owner's quota and the disk's room. */
#include "recording.h"

#include <errno.h>
#include <unistd.h>

/* More than a state takes without its outputs. */
#define DESCRIPTION_BYTES KIB
#define CLAIM_STEP (4 * KIB)
/* No disk has this much, and sums of a few cannot overflow. */
#define MAX_PART_BYTES (UINT64_C(1) << 60)

void recording_init(struct recording *recording, struct helper *helper) {
    *recording = (struct recording){.helper = helper, .described = DESCRIPTION_BYTES};
}

/* Counts the job against its owner's quota. Unless `always`, only once it outgrows its claim. */
static cls_status claim(struct recording *recording, bool always, struct error *error) {
    uint64_t needed =
        spool_bytes_needed(recording->described, recording->request_bytes, recording->result_bytes);
    if (needed <= recording->claimed && !always)
        return CLS_OK;
    recording->claimed = (needed + CLAIM_STEP - 1) / CLAIM_STEP * CLAIM_STEP;
    return supervisor_call(recording->helper, OP_job_claim,
                           &(struct msg_job_claim){recording->claimed, recording->described},
                           error);
}

static cls_status check_room(const struct recording *recording, uint64_t bytes,
                             struct error *error) {
    if (spool_has_room(recording->helper->requests, bytes, recording->helper->setup->keep_free))
        return CLS_OK;
    return error_set(error, CLS_E_LIMIT,
                     "the disk is full, apart from the room that compiler caches need, so the "
                     "daemon cannot store the job");
}

/* Results that would fit only by taking the caches' room get none, and the job waits for more. */
static cls_status reserve_results(struct recording *recording, uint64_t before,
                                  struct error *error) {
    int results = recording->helper->results;
    uint64_t size = spool_results_size(recording->result_bytes);
    uint64_t start = recording->results_wait ? 0 : spool_results_size(before);
    errno = ENOSPC;
    bool fits = spool_has_room(results, size - start, 0);
    if (fits && !spool_has_room(results, size - start, recording->helper->setup->keep_free))
        recording->results_wait = true;
    if (fits && (recording->results_wait ? !ftruncate(results, 0)
                                         : spool_reserve(results, start, size - start)))
        return CLS_OK;
    return spool_fail(error, "set room aside for the job's results");
}

cls_status recording_append(struct recording *recording, enum op op, const void *body,
                            uint64_t extra, struct error *error) {
    struct buffer *frame = &recording->frame;
    frame->size = 0;
    message_encode(frame, op, 0, body, false);
    if (frame->failed)
        return error_no_memory(error);
    uint64_t start = recording->request_bytes, claimed = recording->claimed;
    recording->request_bytes += frame->size + LESSER(extra, MAX_PART_BYTES);
    cls_status status = claim(recording, false, error);
    if (!status && recording->claimed != claimed)
        status = check_room(recording, recording->request_bytes - start, error);
    if (!status && (!spool_write_at(recording->helper->requests, frame->data, frame->size, start) ||
                    !spool_reserve(recording->helper->requests, start + frame->size, extra)))
        status = spool_fail(error, "store the job's inputs");
    return status;
}

cls_status recording_reserve_output(struct recording *recording, uint64_t bytes, uint64_t described,
                                    struct error *error) {
    uint64_t before = recording->result_bytes;
    recording->described += described;
    recording->result_bytes += LESSER(bytes, MAX_PART_BYTES);
    return claim(recording, true, error) ? error->code : reserve_results(recording, before, error);
}

cls_status recording_reserve_printed(struct recording *recording, struct error *error) {
    if (claim(recording, true, error) || check_room(recording, SPOOL_PRINTED_ROOM, error))
        return error->code;
    if (!spool_reserve(recording->helper->printed, 0, SPOOL_PRINTED_ROOM))
        return spool_fail(error, "store a job");
    return CLS_OK;
}
