/* Names bytes by their SHA-256. */
#include "digest.h"

/* The EVP calls that replace these can fail, and first spend milliseconds loading providers. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

struct digest digest_of(const void *bytes, size_t size) {
    struct digest digest;
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes, size);
    SHA256_Final(digest.bytes, &context);
    return digest;
}

struct digest_text digest_text(const struct digest *digest) {
    static const char digits[] = "0123456789abcdef";
    struct digest_text text = {""};
    for (size_t i = 0; i < DIGEST_BYTES; i++) {
        text.text[2 * i] = digits[digest->bytes[i] >> 4];
        text.text[2 * i + 1] = digits[digest->bytes[i] & 15];
    }
    return text;
}
