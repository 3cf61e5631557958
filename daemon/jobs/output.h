/* What a running job produces: its results, and the text that its kernels print. A call that writes
 * them waits for as long as the disk is full. */
#pragma once

#include "helper.h"

#define FULL_DISK_PAUSE_SECONDS 1

/* Zeroed and given its `helper`, it is empty. */
struct output {
    const struct helper *helper;
    struct buffer crcs; /* of the results so far; the last is still open */
    struct buffer printed;
    bool overflowed; /* some printed text was dropped */
};

/* Sets room aside for the results. Usually the recorder has done this. */
cls_status output_reserve_results(const struct output *output, struct error *error);
/* Results must come in the file's order. */
cls_status output_add_results(struct output *output, uint64_t offset, struct bytes data,
                              struct error *error);
/* Appends their checksums, and syncs the file. */
cls_status output_finish_results(struct output *output, struct error *error);

void output_add_printed(struct output *output, struct bytes text);
/* Writes the text to its file, and describes it in `end`. */
cls_status output_store_printed(struct output *output, struct msg_job_ended *end,
                                struct error *error);
