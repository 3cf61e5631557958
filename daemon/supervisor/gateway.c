/* Starts the gateway and hands it connections. */
#include "gateway.h"

#include "certificate.h"
#include "confinement.h"
#include "peer.h"
#include "tether.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct gateway {
    struct link link;
    struct list node;
    struct socket_stream control;
    uv_process_t process;
};

static struct list gateways;
static struct gateway *current;

static void destroy(struct gateway *gateway) {
    link_release(&gateway->link);
    socket_stream_release(&gateway->control);
    free(gateway);
}

static void on_closed(uv_handle_t *handle) {
    destroy(CONTAINER_OF(handle, struct gateway, process));
}

static void on_exit_of_gateway(uv_process_t *process, int64_t status, int signal) {
    if (status || signal)
        log_line(LEVEL_WARNING, "the gateway ended (%s), and its connections with it",
                 signal ? strsignal(signal) : "it failed");
    if (current && &current->process == process)
        current = NULL;
    list_remove(&CONTAINER_OF(process, struct gateway, process)->node);
    uv_close((uv_handle_t *)process, on_closed);
}

void gateway_retire(void) {
    if (current)
        socket_stream_release(&current->control);
    current = NULL;
}

static cls_status tell(enum op op, const void *body, int fd, struct error *error) {
    current->control.attached = fd;
    link_send(&current->link, op, 0, body);
    if (!link_flush(&current->link, error))
        return CLS_OK;
    gateway_retire();
    return error_set(error, CLS_E_SYSTEM, "the gateway does not listen");
}

static cls_status make_pair(int ends[2], struct error *error) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_set(error, CLS_E_SYSTEM, "%s", strerror(errno));
    socket_tune(ends[0]);
    socket_tune(ends[1]);
    return CLS_OK;
}

static cls_status start(struct supervisor *supervisor, struct error *error) {
    struct certificate files = certificate_files(&supervisor->config);
    struct msg_gateway_setup setup = {.certificate = files.chain.text, .key = files.key.text};
    int ends[2];
    setup.confinement = confinement_policy(&supervisor->config, NULL);
    if (make_pair(ends, error))
        return error->code;
    struct gateway *gateway = aligned_alloc(_Alignof(struct gateway), sizeof *gateway);
    if (!gateway || !link_init(&gateway->link, &gateway->control.stream, 0)) {
        free(gateway);
        close(ends[0]);
        close(ends[1]);
        return error_no_memory(error);
    }
    gateway->process.loop = NULL;
    socket_stream_init(&gateway->control, ends[0], false);
    struct path program = paths_program("clserve-gateway");
    uv_stdio_container_t stdio[] = {{.flags = UV_INHERIT_FD, .data.fd = ends[1]},
                                    {.flags = UV_IGNORE},
                                    {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    cls_status status =
        tether_spawn(supervisor->loop, &gateway->process,
                     (uv_process_options_t){.exit_cb = on_exit_of_gateway,
                                            .file = program.text,
                                            .args = (char *[]){"clserve-gateway", NULL},
                                            .stdio_count = COUNT_OF(stdio),
                                            .stdio = stdio},
                     error);
    close(ends[1]);
    if (status && gateway->process.loop)
        uv_close((uv_handle_t *)&gateway->process, on_closed);
    else if (status)
        destroy(gateway);
    if (status)
        return status;
    log_line(LEVEL_DEBUG, "the gateway is process %d", gateway->process.pid);
    list_append(&gateways, &gateway->node);
    current = gateway;
    return tell(OP_gateway_setup, &setup, -1, error);
}

bool gateway_has_room(void) {
    return !current ||
           poll(&(struct pollfd){.fd = current->control.stream.fd, .events = POLLOUT}, 1, 0);
}

void gateway_accept(struct supervisor *supervisor, int fd) {
    struct error error;
    int ends[2] = {-1, -1};
    socket_tune(fd);
    if ((!current && start(supervisor, &error)) || make_pair(ends, &error) ||
        tell(OP_gateway_socket, &(struct msg_gateway_socket){.plain = false}, fd, &error) ||
        tell(OP_gateway_socket, &(struct msg_gateway_socket){.plain = true}, ends[1], &error)) {
        log_line(LEVEL_WARNING, "cannot serve a tls:// connection: %s", error.text);
        close(ends[0]);
    } else {
        peer_accept(supervisor, ends[0], false);
    }
    close(ends[1]);
    close(fd);
}

void gateways_close(void) {
    current = NULL;
    LIST_EACH (struct gateway, gateway, &gateways, node) {
        list_remove(&gateway->node);
        uv_close((uv_handle_t *)&gateway->process, on_closed);
    }
}
