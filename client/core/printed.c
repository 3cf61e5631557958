/* Passes on, or keeps, what kernels print. */
#include "reader.h"
#include "session.h"

#include <string.h>

#define MAX_PRINTED_BYTES (16 * MIB)

void notice_print(cls_session *session, const struct message *message) {
    const cls_connect_options *options = &session->settings.options;
    struct bytes text = message->as.print.text;
    if (options->on_print) {
        options->on_print(text.data, text.size, options->user_data);
        return;
    }
    pthread_mutex_lock(&session->output.lock);
    bool full = session->output.printed.size >= MAX_PRINTED_BYTES;
    if (!full)
        buffer_append(&session->output.printed, text.data, text.size);
    else if (!session->output.printed_overflowed)
        buffer_printf(&session->output.printed, "\n[clserve: printf output was dropped here]\n");
    session->output.printed_overflowed = full;
    pthread_mutex_unlock(&session->output.lock);
}

size_t cls_take_printed(cls_session *session, char *text, size_t room) {
    if (session_is_inherited(session))
        return 0;
    pthread_mutex_lock(&session->output.lock);
    size_t size = LESSER(room, session->output.printed.size);
    if (size)
        memcpy(text, session->output.printed.data, size);
    buffer_drop_front(&session->output.printed, size);
    pthread_mutex_unlock(&session->output.lock);
    return size;
}
