/* Keeps OpenSSL's clean-up at exit from freeing what another thread is using. It cannot be turned
 * off in a program that had started OpenSSL for itself, as Python's hashlib does. */
#pragma once

#include <stdbool.h>

/* Brackets calls that make, set up or free a connection; nothing in between may wait for a peer.
 * False: the clean-up has begun, so make no such call, and do not call openssl_leave. */
bool openssl_enter(void);
void openssl_leave(void);
