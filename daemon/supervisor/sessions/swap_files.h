/* The two files that a session's worker swaps to and is saved in. The supervisor makes them, passes
 * them as descriptors and measures them, and reads only the root of the one on disk.
 *
 * That one is state_dir/sessions/NUMBER.USER, where no worker can open it. A private daemon's has
 * no name. */
#pragma once

#include "daemon/common/report.h"

struct session;
struct supervisor;

struct swap_files {
    int fds[TIER_COUNT];        /* or -1 */
    uint64_t bytes[TIER_COUNT]; /* as last measured */
    uint64_t host_allowance;    /* the last that its worker was given */
    bool has_name;
    bool were_sent; /* to the present worker */
};

/* Takes the folder, and calls `found` for each session that is saved there. It returns the session,
 * or NULL to leave the file alone. */
typedef struct session *saved_session_handler(struct supervisor *supervisor, uint64_t id,
                                              const char *user, const struct msg_saved_root *root);
void swap_files_open_folder(struct supervisor *supervisor, saved_session_handler *found);
/* Whether the files outlast this daemon. */
bool swap_files_are_durable(void);

/* Gives them to the session's worker, unless it has them. One that cannot be made is left out. */
void swap_files_send(struct session *session);
void swap_files_measure(struct session *session);
/* Tells the worker how much of its user's disk space it may have. */
void swap_files_allow_disk(struct session *session);
/* Follows a change of the session's number. */
void swap_files_rename(struct session *session, uint64_t old_id);
/* Frees the one in host memory, and keeps the other. */
void swap_files_close(struct session *session);
void swap_files_delete(struct session *session);
