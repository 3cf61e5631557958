/* tls://: makes sure of the daemon before a byte of the token is sent. */
#include "common/os/clock.h"
#include "common/os/path.h"
#include "common/os/system.h"
#include "protocol/transport/fingerprint.h"
#include "protocol/transport/openssl_use.h"
#include "protocol/transport/tunnel.h"
#include "transport.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#define LAST_BYTES_WAIT (100 * MILLISECOND)

struct trust {
    const char *fingerprint; /* from the token, or "" */
    const char *ca_file;     /* or NULL */
    struct fingerprint seen;
    bool refused;
};

static const char *fingerprint_in(const char *token) {
    for (int dots = 0; dots < 3 && token; dots++)
        token = (token = strchr(token, '.')) ? token + 1 : NULL;
    return token ? token : "";
}

/* A token's fingerprint is not overruled by the system's CAs, only by one that the user names. */
static bool asks_a_ca(const struct trust *trust) {
    return trust->ca_file || !*trust->fingerprint;
}

static int verify(X509_STORE_CTX *store, void *argument) {
    struct trust *trust = argument;
    trust->seen = fingerprint_of(X509_STORE_CTX_get0_cert(store));
    if (*trust->fingerprint && !strcmp(trust->fingerprint, trust->seen.text))
        return 1;
    if (!asks_a_ca(trust))
        X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    trust->refused = !asks_a_ca(trust) || X509_verify_cert(store) != 1;
    return !trust->refused;
}

static void add_ca(const unsigned char *der, size_t size, void *store) {
    X509 *certificate = d2i_X509(NULL, &der, (long)size);
    if (certificate)
        X509_STORE_add_cert(store, certificate);
    X509_free(certificate);
}

/* The wheel's OpenSSL does not know where this system keeps its CAs. */
static void load_system_cas(SSL_CTX *context) {
    SSL_CTX_set_default_verify_paths(context);
    if (getenv("SSL_CERT_FILE") || getenv("SSL_CERT_DIR"))
        return;
    system_visit_cas(add_ca, SSL_CTX_get_cert_store(context));
    bool is_known = path_is_plain_file(X509_get_default_cert_file());
    for (const char *const *file = system_ca_files; *file && !is_known; file++)
        is_known = path_is_plain_file(*file) && SSL_CTX_load_verify_file(context, *file);
}

static cls_status load_trust(SSL_CTX *context, struct trust *trust) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify, trust);
    if (trust->ca_file && !SSL_CTX_load_verify_file(context, trust->ca_file))
        return fail(CLS_E_INVALID, "CLSERVE_CA_FILE, %s, is no readable file of PEM certificates",
                    trust->ca_file);
    if (!trust->ca_file && asks_a_ca(trust))
        load_system_cas(context);
    return CLS_OK;
}

static bool expect_host(SSL *ssl, const char *host) {
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) ||
           (SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host));
}

static cls_status explain(int problem, const struct trust *trust, SSL *ssl, const struct url *url) {
    if (trust->refused && !asks_a_ca(trust))
        return fail(CLS_E_DENIED,
                    "the certificate of %s is not the one that the token names, so the token was "
                    "not sent; this is another daemon, or someone in between. Its key is %s",
                    url->host, trust->seen.text);
    if (trust->refused)
        return fail(CLS_E_DENIED,
                    "the certificate of %s is not trusted (%s), so the token was not sent; use a "
                    "whole token from `clserved token add`, or name the site's CA in "
                    "CLSERVE_CA_FILE",
                    url->host, X509_verify_cert_error_string(SSL_get_verify_result(ssl)));
    const char *reason = problem == EPROTO ? ERR_reason_error_string(ERR_peek_error()) : NULL;
    return fail(CLS_E_UNREACHABLE,
                "what listens on port %s of %s does not speak TLS 1.3 (%s); check the URL against "
                "the daemon's `listen` option",
                url->port, url->host, reason ? reason : strerror(problem));
}

static void *carry(void *tunnel) {
    tunnel_run(tunnel);
    return NULL;
}

static cls_status fail_at_exit(void) {
    return fail(CLS_E_CANCELLED, "the program is exiting, and has shut OpenSSL down");
}

/* Takes over the two descriptors. Destroy the tunnel whether or not this succeeds. */
static cls_status prepare(struct trust *trust, const struct url *url, const char *token,
                          int network, int end, struct tunnel **tunnel) {
    SSL_CTX *context = tunnel_context_create(TLS_client_method);
    cls_status status = context ? load_trust(context, trust) : fail_no_memory();
    if (!*token)
        status = fail(CLS_E_DENIED, TOKEN_NEEDED);
    if (status) {
        descriptor_close(network);
        descriptor_close(end);
    } else if (!(*tunnel = tunnel_create(context, network, end)) ||
               !expect_host(tunnel_ssl(*tunnel), url->host)) {
        status = fail_no_memory();
    }
    SSL_CTX_free(context);
    ERR_clear_error(); /* the program may use OpenSSL too */
    return status;
}

static cls_status shake_hands(struct tunnel *tunnel, const struct trust *trust,
                              const struct url *url, uint64_t deadline) {
    int problem = tunnel_shake_hands(tunnel, deadline);
    if (!openssl_enter())
        return fail_at_exit();
    cls_status status = problem ? explain(problem, trust, tunnel_ssl(tunnel), url) : CLS_OK;
    ERR_clear_error();
    openssl_leave();
    return status;
}

cls_status tls_open(struct transport *transport, const struct url *url, const char *token,
                    int network, int end, uint64_t deadline) {
    const char *ca_file = getenv("CLSERVE_CA_FILE");
    struct trust trust = {fingerprint_in(token), ca_file && *ca_file ? ca_file : NULL};
    struct tunnel *tunnel = NULL;
    if (!openssl_enter()) {
        descriptor_close(network);
        descriptor_close(end);
        return fail_at_exit();
    }
    cls_status status = prepare(&trust, url, token, network, end, &tunnel);
    openssl_leave();
    if (status || (status = shake_hands(tunnel, &trust, url, deadline)) ||
        (status = thread_start(&transport->tunnel_thread, carry, tunnel)))
        tunnel_destroy(tunnel);
    else
        transport->tunnel = tunnel;
    return status;
}

void tls_close(struct transport *transport) {
    if (!transport->tunnel)
        return;
    tunnel_await_sent(transport->tunnel, clock_now() + LAST_BYTES_WAIT);
    tunnel_interrupt(transport->tunnel);
    pthread_join(transport->tunnel_thread, NULL);
    tunnel_destroy(transport->tunnel);
    transport->tunnel = NULL;
}
