/* Reads, writes and sizes a job's files. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

#define DISK_BLOCK_BYTES (4 * KIB)
/* What a state can gain after it is first stored: an error's text, times and counts. */
#define GROWTH_BYTES (sizeof(((struct error *)0)->text) + 512)

cls_status spool_fail(struct error *error, const char *what) {
    bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return error_set(error, full ? CLS_E_LIMIT : CLS_E_SYSTEM, "%sthe daemon cannot %s: %s",
                     full ? "the disk is full, so " : "", what, strerror(errno));
}

bool spool_read_at(int fd, void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool spool_write_at(int fd, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

bool spool_reserve(int fd, uint64_t offset, uint64_t size) {
    return !size || !(errno = posix_fallocate(fd, (off_t)offset, (off_t)size));
}

int spool_open_job(int spool, const char *id, bool partial) {
    char name[MAX_JOB_ID_BYTES + sizeof SPOOL_PARTIAL];
    snprintf(name, sizeof name, "%s%s", id, partial ? SPOOL_PARTIAL : "");
    if (partial && mkdirat(spool, name, 0700) && errno != EEXIST)
        return -1;
    return openat(spool, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

uint32_t spool_crc(uint32_t crc, const void *bytes, size_t size) {
    return size ? (uint32_t)crc32_z(crc, bytes, size) : crc;
}

bool spool_file_crc(int fd, uint64_t size, uint32_t *crc) {
    char block[64 * KIB];
    *crc = 0;
    for (uint64_t at = 0; at < size; at += sizeof block) {
        size_t part = LESSER(size - at, sizeof block);
        if (!spool_read_at(fd, block, part, at))
            return false;
        *crc = spool_crc(*crc, block, part);
    }
    return true;
}

bool spool_has_room(int fd, uint64_t bytes, uint64_t keep_free) {
    struct statfs disk;
    if (fstatfs(fd, &disk) || !disk.f_blocks) /* it has no fixed size */
        return true;
    uint64_t available = disk.f_bavail * (uint64_t)disk.f_frsize;
    uint64_t kept = LESSER(keep_free, disk.f_blocks * (uint64_t)disk.f_frsize / 10);
    return available >= kept && available - kept >= bytes;
}

uint64_t spool_results_size(uint64_t output_bytes) {
    uint64_t blocks = (output_bytes + SPOOL_BLOCK_BYTES - 1) / SPOOL_BLOCK_BYTES;
    return output_bytes + blocks * sizeof(uint32_t);
}

uint64_t spool_half_size(uint64_t described) {
    return (described + GROWTH_BYTES + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

uint64_t spool_output_offset(const struct msg_job_about *job, size_t index) {
    uint64_t offset = 0;
    for (size_t i = 0; i < index; i++) {
        struct array_type type;
        struct error ignored;
        if (!job_output_check(&job->outputs.items[i], &type, &ignored))
            offset += type.bytes;
    }
    return offset;
}

uint64_t spool_bytes_needed(uint64_t described, uint64_t requests, uint64_t results) {
    return 2 * spool_half_size(described) + requests + spool_results_size(results) +
           SPOOL_PRINTED_ROOM;
}
