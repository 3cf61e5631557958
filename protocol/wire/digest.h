/* Names bytes by their SHA-256, so that a peer that has them need not be sent them. */
#pragma once

#include <stddef.h>

#define DIGEST_BYTES 32

struct digest {
    unsigned char bytes[DIGEST_BYTES];
};

struct digest_text {
    char text[2 * DIGEST_BYTES + 1];
};

/* It cannot fail, opens no file, and is safe from any thread. */
struct digest digest_of(const void *bytes, size_t size);
/* In lower-case hexadecimal. */
struct digest_text digest_text(const struct digest *digest);
