/* Counts the threads that are inside OpenSSL. */
#include "openssl_use.h"

#include "common/os/clock.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>

/* A child of fork inherits the count without the threads. */
#define LONGEST_WAIT (2 * SECOND)

static atomic_uint users;
static atomic_bool is_closed;

static void await_users(void) {
    is_closed = true;
    for (uint64_t end = clock_now() + LONGEST_WAIT; users && clock_now() < end;)
        clock_sleep_until(clock_now() + MILLISECOND);
}

static void start(void) {
    is_closed = !OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
#if OPENSSL_VERSION_MAJOR < 4 /* which cleans nothing up at exit */
    if (!is_closed)
        OPENSSL_atexit(await_users);
#endif
}

bool openssl_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    users++;
    if (!is_closed)
        return true;
    users--;
    return false;
}

void openssl_leave(void) {
    users--;
}
