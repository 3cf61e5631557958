/* A recorder's connection to a remote client, which outlasts a dropped link. */
#include "resuming.h"

#include "protocol/transport/replay.h"

#include <errno.h>

static struct {
    struct stream stream;
    struct helper *helper;
    struct replay replay;
} resuming;

/* Waits for the client's next connection; the supervisor ends this process if none comes. */
static ssize_t reconnect(void) {
    struct helper *helper = resuming.helper;
    struct connection *client = &helper->client;
    struct buffer welcome = {0}, missing = {0};
    struct error error;
    socket_stream_release(&client->socket);
    if (supervisor_call(helper, OP_attach, &(struct msg_attach){0}, &error) ||
        !replay_rewind(&resuming.replay, helper->answer.as.attach.received, &missing))
        return 0;
    socket_stream_init(&client->socket, socket_stream_take(&helper->supervisor.socket), false);
    resuming.stream.fd = client->socket.stream.fd;
    message_encode(
        &welcome, OP_welcome, 0,
        &(struct msg_welcome){.version = PROTOCOL_VERSION, .received = resuming.replay.received},
        false);
    if (socket_send(resuming.stream.fd, welcome.data, welcome.size) != (ssize_t)welcome.size)
        socket_shut(resuming.stream.fd, SOCKET_READ | SOCKET_WRITE);
    buffer_release(&welcome);
    link_send_first(&client->link, &missing);
    errno = EAGAIN;
    return -1;
}

static ssize_t mend(ssize_t result) {
    bool is_broken = !result || (result < 0 && errno != EAGAIN && errno != EINTR);
    return is_broken ? reconnect() : result;
}

static ssize_t read_client(struct stream *stream, void *bytes, size_t size) {
    return mend(replay_read(&resuming.replay, &resuming.helper->client.socket.stream, bytes, size));
}

static ssize_t write_client(struct stream *stream, const struct iovec *parts, int count) {
    return mend(
        replay_write(&resuming.replay, &resuming.helper->client.socket.stream, parts, count));
}

cls_status client_welcome(struct helper *helper, struct msg_welcome welcome, struct error *error) {
    welcome.attachment = helper->setup->attachment;
    welcome.resume_ms = helper->setup->resume_ms;
    welcome.forwarded = helper->setup->forwarded;
    if (connection_send(&helper->client, OP_welcome, 0, &welcome, error))
        return error->code;
    if (!welcome.attachment)
        return CLS_OK;
    if (!replay_init(&resuming.replay))
        return error_no_memory(error);
    resuming.helper = helper;
    resuming.stream = (struct stream){read_client, write_client, helper->client.socket.stream.fd};
    helper->client.link.stream = &resuming.stream;
    return CLS_OK;
}

void client_stop_resuming(struct helper *helper) {
    helper->client.link.stream = &helper->client.socket.stream;
}
