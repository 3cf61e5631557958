/* How a token names the daemon's key. */
#pragma once

#include <openssl/x509.h>
#include <stdio.h>

struct fingerprint {
    char text[2 * 32 + 1];
};

/* The SHA-256 hash of the certificate's SubjectPublicKeyInfo, in hex; empty on failure. */
static inline struct fingerprint fingerprint_of(const X509 *certificate) {
    struct fingerprint fingerprint = {""};
    unsigned char *key = NULL, hash[sizeof fingerprint.text / 2];
    int size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
    if (size > 0 && EVP_Digest(key, (size_t)size, hash, NULL, EVP_sha256(), NULL))
        for (size_t i = 0; i < sizeof hash; i++)
            snprintf(fingerprint.text + 2 * i, 3, "%02x", hash[i]);
    OPENSSL_free(key);
    return fingerprint;
}
