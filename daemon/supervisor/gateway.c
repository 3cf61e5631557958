/* Starts the gateway and hands it connections. */
#include "gateway.h"

#include "common/os/loopback.h"
#include "daemon/supervisor/child/child.h"
#include "daemon/supervisor/config/certificate.h"
#include "daemon/supervisor/config/confinement.h"
#include "daemon/supervisor/sessions/peer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct gateway {
    struct child child;
    struct list node;
};

static struct list gateways;
static struct gateway *current;

static void on_closed(struct child *child) {
    free(CONTAINER_OF(child, struct gateway, child));
}

static void on_exited(struct child *child, int64_t status, int signal) {
    struct gateway *gateway = CONTAINER_OF(child, struct gateway, child);
    if (status || signal)
        log_line(LEVEL_WARNING, "the gateway ended (%s), and its connections with it",
                 signal ? strsignal(signal) : "it failed");
    if (current == gateway)
        current = NULL;
    list_remove(&gateway->node);
}

void gateway_retire(void) {
    if (current)
        child_hang_up(&current->child);
    current = NULL;
}

static cls_status tell(enum op op, const void *body, int fd, struct error *error) {
    if (!child_try_send(&current->child, op, body, fd))
        return CLS_OK;
    gateway_retire();
    return error_set(error, CLS_E_SYSTEM, "the gateway does not listen");
}

static cls_status make_pair(int ends[2], struct error *error) {
    int problem = socket_pair(ends);
    return problem ? error_set(error, CLS_E_SYSTEM, "%s", strerror(problem)) : CLS_OK;
}

static cls_status start(struct supervisor *supervisor, struct error *error) {
    static const struct child_events events = {.exited = on_exited, .closed = on_closed};
    struct certificate files = certificate_files(&supervisor->config);
    struct msg_gateway_setup setup = {.certificate = files.chain.text, .key = files.key.text};
    setup.confinement = confinement_policy(&supervisor->config, NULL);
    struct gateway *gateway = aligned_alloc(_Alignof(struct gateway), sizeof *gateway);
    if (!gateway)
        return error_no_memory(error);
    *gateway = (struct gateway){0};
    struct path program = paths_program("clserve-gateway");
    struct child_options options = {.program = program.text,
                                    .arguments = (char *[]){"clserve-gateway", NULL},
                                    .control_fd = STDIN_FILENO};
    if (child_start(&gateway->child, supervisor->loop, &options, &events, error))
        return error->code;
    log_line(LEVEL_DEBUG, "the gateway is process %d", gateway->child.process.pid);
    list_append(&gateways, &gateway->node);
    current = gateway;
    return tell(OP_gateway_setup, &setup, -1, error);
}

bool gateway_has_room(void) {
    return !current || socket_wait(current->child.control.stream.fd, SOCKET_WRITE, 0);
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
        peer_accept(supervisor, ends[0], false, loopback_peer_port(fd));
    }
    close(ends[1]);
    close(fd);
}

void gateways_close(void) {
    current = NULL;
    LIST_EACH (struct gateway, gateway, &gateways, node) {
        list_remove(&gateway->node);
        child_abandon(&gateway->child);
    }
}
