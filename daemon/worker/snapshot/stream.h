/* Saves and restores the client's connection: where its stream has got to, and the memory that the
 * two share. */
#pragma once

#include "daemon/worker/core/session.h"

/* Ends a stream that keeps no replay, and takes all that its client has sent. Blocks for a moment.
 */
void stream_drain(struct session *session);
/* Whether requests or replies are waiting to be passed on. It has the ring's doorbell rung for any
 * that come later. */
bool stream_has_work(struct session *session);
/* For a full disk: gives up most of the replies that it keeps in case its client has missed them.
 * False if it has few. */
bool stream_shorten_replay(struct session *session);
/* Appends frames. */
void stream_save(struct session *session, struct buffer *frames);
/* Leaves the descriptors of the shared memory in a socket, which it takes over. */
cls_status stream_fill_pocket(struct session *session, int pocket, struct error *error);

/* How a restored session finds its client. */
struct stream_source {
    int pocket;                      /* or -1 */
    int client;                      /* or -1 */
    const struct msg_attach *resume; /* NULL: `client` is the connection that it had */
};

/* Takes over the descriptors. CLS_E_DISCONNECTED: the client could not be taken back. */
cls_status stream_restore(struct session *session, const struct msg_saved_stream *saved,
                          const struct stream_source *source, struct error *error);
void stream_restore_bytes(struct session *session, const struct msg_saved_bytes *saved);
