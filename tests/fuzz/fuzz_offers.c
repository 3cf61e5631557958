/* An offered upload and a packed download against a daemon that says anything. The first byte picks
 * the host's layout, and the rest is what the daemon sends once it has the first offer. */
#include "client/core/core.h"
#include "common/os/clock.h"
#include "fuzz.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <unistd.h>

#define UPLOAD_BYTES (2 * PIECE_BYTES + 4096)

static struct {
    int listener;
    char url[64];
    struct bytes script;
} server;

static bool receive_until(struct link *link, enum op op) {
    struct message message;
    struct error error;
    while (!link_receive_until(link, &message, NEVER, &error)) {
        const struct msg_data *part = &message.as.data;
        if (message.op == OP_data)
            REQUIRE(part->offset + unpacked_size(part->packing, part->data) <= UPLOAD_BYTES);
        if (message.op == op)
            return true;
    }
    return false;
}

/* Its last word ends the session, so the library never asks for a cause or connects again. */
static void *serve(void *unused) {
    static const char *const features[] = {"packing", "store"};
    struct socket_stream socket;
    struct link link;
    struct error error;
    socket_stream_init(&socket, accept(server.listener, NULL, NULL), false);
    REQUIRE(link_init(&link, &socket.stream, MAX_FRAME_BYTES));
    link_send(&link, OP_welcome, 0,
              &(struct msg_welcome){.version = PROTOCOL_VERSION,
                                    .forwarded = true, /* nothing is offered on loopback */
                                    .features = {features, COUNT_OF(features)},
                                    .device = &(struct msg_device){.max_allocation = 4 * MIB}});
    REQUIRE(!link_flush_until(&link, NEVER, &error) && receive_until(&link, OP_offer));
    for (struct bytes rest = server.script; rest.size;) {
        struct bytes frame = take_until(&rest, SEPARATOR);
        uint32_t length = (uint32_t)frame.size;
        struct message message;
        if (!length)
            continue;
        buffer_append(&link.out, &length, sizeof length);
        buffer_append(&link.out, frame.data, frame.size);
        /* This gives the library time to send what was asked for, or to start its read. */
        link_flush_until(&link, NEVER, &error);
        while (!link_receive_until(&link, &message, clock_after(0.001), &error))
            continue;
    }
    link_send(&link, OP_error, 0, &(struct msg_error){.code = "limit", .fatal = true});
    link_flush_until(&link, NEVER, &error);
    receive_until(&link, OP_COUNT);
    link_release(&link);
    socket_stream_release(&socket);
    return NULL;
}

static void start_listening(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    server.listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(!bind(server.listener, (struct sockaddr *)&address, size) &&
            !listen(server.listener, 8) &&
            !getsockname(server.listener, (struct sockaddr *)&address, &size));
    socket_tune(server.listener);
    snprintf(server.url, sizeof server.url, "tcp://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("CLSERVE_CACHE_DIR", "/dev/null/none", 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (!*server.url)
        start_listening();
    server.script = (struct bytes){bytes, size};
    bool is_strided = take_byte(&server.script) & 1;
    char *memory = calloc(UPLOAD_BYTES, 1);
    memory[5] = memory[UPLOAD_BYTES - 5] = 1;
    ptrdiff_t row = 4096, strides[] = {is_strided ? -row : row, 1};
    cls_view view = cls_view_strided(is_strided ? memory + UPLOAD_BYTES - row : memory, CLS_UINT8,
                                     CLS_SHAPE(UPLOAD_BYTES / 4096, 4096), strides);
    pthread_t thread;
    cls_session *session;
    cls_array *array;
    REQUIRE(!pthread_create(&thread, NULL, serve, NULL));
    REQUIRE(!cls_connect(
        CLS_OPTIONS(cls_connect_options, .url = server.url, .token = "t", .device = ""), &session));
    REQUIRE(!cls_array_create(session, CLS_UINT8, view.ndim, view.shape,
                              CLS_OPTIONS(cls_array_options, .flags = CLS_ARRAY_NO_WAIT), &array));
    if (!cls_array_write(array, &view))
        cls_array_read(array, &view);
    free(memory);
    cls_disconnect(session);
    pthread_join(thread, NULL);
    return 0;
}
