/* The bytes that a session sends over a network. */
#include "common/os/loopback.h"
#include "request.h"

void outflow_open(cls_session *session) {
    struct outflow *outflow = &session->outflow;
    const struct transport *transport = &session->channel.transport;
    const struct msg_welcome *welcome = &session->channel.welcome->message.as.welcome;
    outflow->packs = transport->is_remote && strs_contain(welcome->features, "packing");
    if (!outflow->packs)
        return;
    outflow->has_store = strs_contain(welcome->features, "store");
    outflow->is_loopback =
        loopback_own_port(transport->network) && !welcome->forwarded && !transport->distant;
    packer_init(&outflow->packer, outflow->is_loopback);
}

void outflow_release(cls_session *session) {
    packer_release(&session->outflow.packer);
    history_release(&session->outflow.history);
}

bool outflow_is_slow(cls_session *session) {
    struct outflow *outflow = &session->outflow;
    if (!outflow->is_loopback)
        return outflow->packs;
    pthread_mutex_lock(&outflow->lock);
    bool is_slow = packer_finds_link_slow(&outflow->packer);
    pthread_mutex_unlock(&outflow->lock);
    return is_slow;
}

void outflow_pack(cls_session *session, struct msg_data *part, bool continues,
                  struct packed_bytes *packed) {
    pthread_mutex_lock(&session->outflow.lock);
    packer_pack(&session->outflow.packer, part, continues, packed);
    pthread_mutex_unlock(&session->outflow.lock);
}

bool outflow_send(cls_event *event, struct msg_data part, bool continues) {
    cls_session *session = event->session;
    struct packed_bytes packed = {0};
    if (session->outflow.packs)
        outflow_pack(session, &part, continues, &packed);
    bool sent = request_send_part(session, OP_data, event->tag, &part);
    packed_bytes_release(&packed);
    return sent;
}
