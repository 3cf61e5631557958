/* Writes a running job's results and printed text to its files, with their checksums. */
#include "output.h"

#include "common/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char dropped_note[] = "\n[clserve: printf output was dropped here]\n";

/* The room was set aside, but a file system that copies on write needs it again. */
static bool waited_for_room(void) {
    bool full = errno == ENOSPC || errno == EDQUOT;
    if (full)
        sleep(FULL_DISK_PAUSE_SECONDS);
    return full;
}

static void add_to_crcs(struct buffer *crcs, uint64_t offset, struct bytes data) {
    for (size_t done = 0, piece; done < data.size; done += piece, offset += piece) {
        piece = LESSER(data.size - done, SPOOL_BLOCK_BYTES - offset % SPOOL_BLOCK_BYTES);
        if (offset % SPOOL_BLOCK_BYTES == 0)
            buffer_append(crcs, &(uint32_t){0}, sizeof(uint32_t));
        if (crcs->failed)
            return;
        uint32_t *last = (uint32_t *)(void *)(crcs->data + crcs->size) - 1;
        *last = spool_crc(*last, (const char *)data.data + done, piece);
    }
}

static cls_status write_results(struct output *output, uint64_t offset, struct bytes data,
                                struct error *error) {
    while (!spool_write_at(output->helper->results, data.data, data.size, offset))
        if (!waited_for_room())
            return spool_fail(error, "store the job's results");
    return CLS_OK;
}

cls_status output_reserve_results(const struct output *output, struct error *error) {
    const struct helper *helper = output->helper;
    const struct msg_job_about *job = helper->stored->job;
    uint64_t outputs = spool_output_offset(job, job->outputs.count);
    uint64_t size = spool_results_size(outputs);
    struct stat file;
    if (fstat(helper->results, &file))
        return spool_fail(error, "open the job's results");
    uint64_t has = LESSER((uint64_t)file.st_size, size);
    bool fits =
        has >= outputs || spool_has_room(helper->results, size - has, helper->setup->keep_free);
    if (fits && spool_reserve(helper->results, has, size - has))
        return CLS_OK;
    return error_set(error, CLS_E_LIMIT,
                     "the disk has no room for its %s of results, beside what compiler caches need",
                     text_size(outputs).text);
}

cls_status output_add_results(struct output *output, uint64_t offset, struct bytes data,
                              struct error *error) {
    add_to_crcs(&output->crcs, offset, data);
    return write_results(output, offset, data, error);
}

cls_status output_finish_results(struct output *output, struct error *error) {
    const struct msg_job_about *job = output->helper->stored->job;
    uint64_t size = spool_output_offset(job, job->outputs.count);
    if (output->crcs.failed)
        return error_no_memory(error);
    if (write_results(output, size, (struct bytes){output->crcs.data, output->crcs.size}, error))
        return error->code;
    return fsync(output->helper->results) ? spool_fail(error, "store the job's results") : CLS_OK;
}

void output_add_printed(struct output *output, struct bytes text) {
    size_t room = MAX_JOB_PRINTED_BYTES - sizeof dropped_note - output->printed.size;
    output->overflowed |= text.size > room;
    buffer_append(&output->printed, text.data, LESSER(text.size, room));
}

/* Stores as much of the text as `room` allows, and describes it in `end`. */
static bool write_printed(struct output *output, size_t room, struct msg_job_ended *end) {
    const struct buffer *text = &output->printed;
    int fd = output->helper->printed;
    bool cut = output->overflowed || text->failed || text->size > room;
    size_t note = cut ? strlen(dropped_note) : 0, kept = LESSER(text->size, room - note);
    end->printed = kept + note;
    end->printed_crc = spool_crc(spool_crc(0, text->data, kept), dropped_note, note);
    return spool_write_at(fd, text->data, kept, 0) &&
           spool_write_at(fd, dropped_note, note, kept) && !ftruncate(fd, (off_t)end->printed) &&
           !fsync(fd);
}

cls_status output_store_printed(struct output *output, struct msg_job_ended *end,
                                struct error *error) {
    const struct helper *helper = output->helper;
    size_t room = LESSER(SPOOL_PRINTED_ROOM + helper->setup->room, MAX_JOB_PRINTED_BYTES);
    bool may_grow = spool_has_room(helper->printed, output->printed.size, helper->setup->keep_free);
    if (!output->printed.size || (may_grow && write_printed(output, room, end)))
        return CLS_OK;
    while (!write_printed(output, SPOOL_PRINTED_ROOM, end)) {
        if (!waited_for_room()) {
            end->printed = 0;
            return spool_fail(error, "store what the job printed");
        }
    }
    return CLS_OK;
}
