/* A job's files of bytes, which its helpers read and write. docs/internals/formats.md gives the
 * format. */
#pragma once

#include "protocol/wire/bounds.h"
#include "protocol/wire/job.h"

/* A folder with this ending is a job that is being stored or deleted, and counts for nothing. */
#define SPOOL_PARTIAL ".part"
#define SPOOL_REQUESTS "requests"
#define SPOOL_RESULTS "results"
#define SPOOL_PRINTED "printed"
/* Printed text has this much set aside, and takes more only if there is room. */
#define SPOOL_PRINTED_ROOM (64 * KIB)
/* Results have a checksum for each block of this size. */
#define SPOOL_BLOCK_BYTES MIB
#define MAX_STORED_BYTES MIB

/* The descriptors that a job's helper starts with. */
enum { JOB_CONTROL_FD = 3, JOB_SPOOL_FD, JOB_CLIENT_FD, JOB_WORKER_FD };

/* Fills `error` from errno, for "cannot <what>". A full disk is CLS_E_LIMIT. */
cls_status spool_fail(struct error *error, const char *what);

/* The job's folder, which is new if `partial`; or -1 with errno set. */
int spool_open_job(int spool, const char *id, bool partial);

/* These return false and set errno. A file that ends too soon is ENODATA. */
bool spool_read_at(int fd, void *bytes, size_t size, uint64_t offset);
bool spool_write_at(int fd, const void *bytes, size_t size, uint64_t offset);
/* Takes the disk's blocks now, so that writing there later needs no free space. */
bool spool_reserve(int fd, uint64_t offset, uint64_t size);
/* The CRC-32 of a file's first `size` bytes. */
bool spool_file_crc(int fd, uint64_t size, uint32_t *crc);

/* Carries a CRC-32 on; the first is 0. */
uint32_t spool_crc(uint32_t crc, const void *bytes, size_t size);
/* Whether the file's disk can take `bytes` more, and still have `keep_free` or a tenth of itself.
 */
bool spool_has_room(int fd, uint64_t bytes, uint64_t keep_free);

/* Where output `index` starts among the results; with the count, their size. */
uint64_t spool_output_offset(const struct msg_job_about *job, size_t index);
/* The size of a results file with this many bytes of outputs, and their checksums. */
uint64_t spool_results_size(uint64_t output_bytes);
/* The size of half a state file for a job that is described in `described` bytes. */
uint64_t spool_half_size(uint64_t described);
/* What a new job takes of the spool, with its state. */
uint64_t spool_bytes_needed(uint64_t described, uint64_t requests, uint64_t results);
