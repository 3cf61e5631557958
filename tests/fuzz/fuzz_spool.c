/* A job's state file: as it is, and as the frame of a half whose checksum is right. */
#include "daemon/spool/spool.h"
#include "fuzz.h"

#include <zlib.h>

static void parse(struct bytes file) {
    struct kept_message *kept;
    struct error error;
    if (spool_parse(file, &kept, &error))
        return;
    const struct msg_job_stored *stored = &kept->message.as.job_stored;
    REQUIRE(job_id_is_valid(stored->job->id));
    REQUIRE(spool_output_offset(stored->job, stored->job->outputs.count) <= INT64_MAX);
    struct msg_job_about ended = spool_ended(stored, NULL, 0);
    REQUIRE(job_has_ended(&ended) && ended.bytes <= stored->job->bytes);
    message_destroy(kept);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    parse((struct bytes){bytes, size});
    const uint32_t words[] = {SPOOL_VERSION, 0, 0, 0, (uint32_t)size};
    size_t half = 8 + sizeof words + size;
    char *file = calloc(2, half);
    REQUIRE(file);
    memcpy(mempcpy(mempcpy(file, "clsv-job", 8), words, sizeof words), bytes, size);
    uint32_t checksum = (uint32_t)crc32_z(0, (unsigned char *)file + 16, half - 16);
    memcpy(file + 12, &checksum, sizeof checksum);
    parse((struct bytes){file, 2 * half});
    free(file);
    return 0;
}
