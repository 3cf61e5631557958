/* Restores a session from its swap files. */
#include "restore.h"

#include "common/base/allocate.h"
#include "daemon/worker/link/attachment.h"
#include "daemon/worker/memory/swap.h"
#include "replay.h"
#include "suspend.h"

#include <errno.h>

static const struct msg_saved_root *root_of(const struct swap *swap) {
    return swap->root ? &swap->root->message.as.saved_root : NULL;
}

static cls_status read_root(struct session *session, const struct msg_restore *order,
                            struct error *error) {
    struct swap *swap = session->swap;
    int fd = swap->spaces[TIER_DISK].fd;
    if (order->manifest && fd < 0)
        return CLS_OK;
    cls_status status = root_read(fd, &swap->root, error);
    if (status)
        return status == CLS_E_NOT_FOUND && order->manifest ? CLS_OK : status;
    const struct msg_saved_root *root = root_of(swap);
    if (root->marks.size)
        memcpy(swap->marks, root->marks.data, root->marks.size);
    space_claim(&swap->spaces[TIER_DISK], root->manifest);
    if (order->is_whole && !order->manifest && !root->is_whole)
        return error_set(error, CLS_E_CRASHED, "it had moved on since it was saved");
    return CLS_OK;
}

static cls_status replay_from(struct session *session, const struct msg_copy_place *place,
                              struct replay_order order, struct error *error) {
    struct space *space = swap_space_of(session->swap, place);
    char *bytes = allocate(place->size);
    order.manifest = (struct bytes){bytes, place->size};
    cls_status status;
    if (space_read(space, place, bytes))
        status = manifest_replay(session, &order, error);
    else if (errno == EBADMSG || errno == ENODATA)
        status = error_set(error, CLS_E_SYSTEM, "its manifest is damaged");
    else
        status = error_set(error, CLS_E_SYSTEM, "its manifest cannot be read: %s", strerror(errno));
    free(bytes);
    return status;
}

static bool has_marks(const struct swap *swap) {
    for (size_t i = 0; i < MAX_KEPT; i++)
        if (swap->marks[i])
            return true;
    return false;
}

/* From here on the session moves on, so the disk must no longer claim to have all of it. */
static void take_over_files(struct session *session, bool is_whole) {
    struct swap *swap = session->swap;
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        if (swap->spaces[tier].fd >= 0)
            space_settle(&swap->spaces[tier]);
    if (!swap->root)
        return;
    struct msg_saved_root root = *root_of(swap);
    session->report->swap.is_saved = !is_whole && !root.is_whole && !has_marks(swap);
    if (!root.is_whole)
        return;
    root.is_whole = root.has_work = root.has_client = false;
    swap_write_root(session, root);
}

void restore(struct session *session, const struct msg_restore *order,
             const struct msg_attach *resume, int fd) {
    struct suspension *suspension = session->suspension;
    struct stream_source source = {suspension->pocket, resume ? fd : suspension->client, resume};
    struct replay_order replay = {.source = order->is_whole ? &source : NULL, .loss = order->loss};
    struct error error;
    suspension->pocket = suspension->client = -1;
    session->attachment->is_new = false;
    suspension_set_about(session, order->about);
    if (read_root(session, order, &error) ||
        replay_from(session, order->manifest ? order->manifest : root_of(session->swap)->manifest,
                    replay, &error)) {
        error_prefix(&error, "the session cannot be restored");
        session->attachment->state = VACANT; /* its stream is in no state to carry this */
        session_end(session, &error);
    }
    take_over_files(session, order->is_whole);
    session_tell_supervisor(session, OP_restored, &(struct msg_restored){});
    if (!session->platform.id)
        suspend_proceed(session);
}
