/* A remote buffer's bytes that this side knows, so that a read of them needs no round trip: those
 * of a small write, and those that were read ahead while the program waited. Programs commonly wait
 * for a kernel and then read its result, which would be two trips.
 *
 * This is done only while a context has one in-order queue, so that each command that could change
 * the bytes comes before the next read. */
#pragma once

#include "part.h"

#define MAX_READS_AHEAD 4

/* Call it once a command that writes the root has been sent. */
void known_note_write(cl_mem root);
/* The same for bytes that are sent on the context's own queue, and before the root is destroyed. */
void known_forget(cl_mem root);

/* Changes with each of those calls. */
uint64_t known_version(cl_mem root);
/* A copy of the bytes of a write to the part, or NULL if they are not worth keeping. */
char *known_copy(const struct part *part, const void *bytes);
/* Takes that over, after the write's known_note_write. `version` is from before it was sent. */
void known_keep(const struct part *part, char *copy, uint64_t version);
/* Copies the part's bytes, if they are known. If not, they may be read ahead the next time. */
bool known_read(const struct part *part, void *to);

/* Whether the part is known to hold just these bytes. */
bool known_matches(const struct part *part, const void *bytes);

struct reads_ahead {
    size_t count;
    struct read_ahead {
        cl_mem root; /* held */
        struct range range;
        uint64_t version;
        char *bytes;
        cls_event *sent;
    } items[MAX_READS_AHEAD];
};

/* Before a wait for all of the queue's work, and after it. */
void reads_ahead_begin(struct reads_ahead *reads, cl_command_queue queue);
void reads_ahead_end(struct reads_ahead *reads);
