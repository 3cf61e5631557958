/* Carries bytes both ways between a plain socket and a TLS 1.3 connection. The gateway and the
 * client library each run one end. It is apart from the rest of protocol/, since it needs OpenSSL.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdint.h>

struct tunnel;

/* NULL on failure, as for everything here that returns a pointer. */
SSL_CTX *tunnel_context_create(const SSL_METHOD *(*method)(void));

/* Takes over both sockets, even if it fails. */
struct tunnel *tunnel_create(SSL_CTX *context, int network, int plain);
SSL *tunnel_ssl(struct tunnel *tunnel);
/* Returns 0, EPROTO with the reason in OpenSSL's error queue, or another errno value. It gives up
 * when the other end of `plain` is closed. */
int tunnel_shake_hands(struct tunnel *tunnel, uint64_t deadline);
/* Returns when both directions have ended. The end of one is passed on, and leaves the other open.
 * Threads that it starts have the caller's signal mask. */
void tunnel_run(struct tunnel *tunnel);
/* After the other end of `plain` has been shut down: waits until its bytes have been sent. */
void tunnel_await_sent(struct tunnel *tunnel, uint64_t deadline);
/* Waits until what was written to `end`, the other end of `plain`, has been sent. */
void tunnel_flush(struct tunnel *tunnel, int end, uint64_t deadline);
/* Makes tunnel_run return. Safe from any thread. */
void tunnel_interrupt(struct tunnel *tunnel);
void tunnel_destroy(struct tunnel *tunnel);
