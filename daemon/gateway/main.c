/* clserve-gateway: ends TLS, so that neither the supervisor nor a worker parses it. Its standard
 * input is a socket, on which the supervisor sends the set-up and then each connection. */
#include "common/os/clock.h"
#include "daemon/common/sandbox.h"
#include "protocol/transport/tunnel.h"
#include "protocol/wire/link.h"

#include <malloc.h>
#include <openssl/err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_size_t running;

/* The supervisor limits how long and how many connections stay ungreeted, by closing its end. */
static void *serve(void *tunnel) {
    if (!tunnel_shake_hands(tunnel, NEVER))
        tunnel_run(tunnel);
    tunnel_destroy(tunnel);
    running--;
    return NULL;
}

static void start(SSL_CTX *context, int network, int plain) {
    struct tunnel *tunnel = tunnel_create(context, network, plain);
    pthread_t thread;
    running++;
    if (tunnel && !pthread_create(&thread, NULL, serve, tunnel)) {
        pthread_detach(thread);
    } else {
        tunnel_destroy(tunnel);
        running--;
    }
}

static cls_status set_up(struct link *supervisor, SSL_CTX **context, struct error *error) {
    struct message message;
    if (link_receive_until(supervisor, &message, NEVER, error) || message.op != OP_gateway_setup)
        return error_set(error, CLS_E_PROTOCOL, "it is started by clserved, not by hand");
    const struct msg_gateway_setup *setup = &message.as.gateway_setup;
    *context = tunnel_context_create(TLS_server_method);
    if (!*context || !SSL_CTX_use_certificate_chain_file(*context, setup->certificate) ||
        !SSL_CTX_use_PrivateKey_file(*context, setup->key, SSL_FILETYPE_PEM))
        return error_set(error, CLS_E_SYSTEM, "cannot use the certificate %s: %s",
                         setup->certificate, ERR_error_string(ERR_get_error(), NULL));
    return setup->confinement ? sandbox_enter(setup->confinement, error) : CLS_OK;
}

int main(void) {
    static struct socket_stream control;
    static struct link supervisor;
    SSL_CTX *context;
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    /* Left to itself, malloc would keep the buffers of ended connections in each thread's arena. */
    mallopt(M_MMAP_THRESHOLD, 64 * KIB);
    socket_stream_init(&control, STDIN_FILENO, true);
    if (!link_init(&supervisor, &control.stream, MIB))
        return 1;
    supervisor.exact = true; /* so that a descriptor arrives with its own message */
    if (set_up(&supervisor, &context, &error)) {
        fprintf(stderr, "clserve-gateway: %s\n", error.text);
        _exit(1);
    }
    struct message message;
    for (int network = -1; !link_receive_until(&supervisor, &message, NEVER, &error);) {
        int fd = socket_stream_take(&control);
        if (!message.as.gateway_socket.plain) {
            close(network);
            network = fd;
        } else {
            start(context, network, fd);
            network = -1;
        }
    }
    /* After a reload, a new gateway takes the new connections. */
    while (running)
        sleep(1);
    _exit(0);
}
