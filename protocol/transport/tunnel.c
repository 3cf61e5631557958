/* A TLS tunnel.
 *
 * Each piece is received, converted and sent by one thread, so a small message costs no hand-over.
 * In a bulk transfer several threads follow each other through these stages, each taking the next
 * stage's lock before it leaves the last. That keeps the order, and keeps the cipher busy while the
 * kernel copies. OpenSSL sees only memory, so no lock of the other direction is held over a wait.
 */
#include "tunnel.h"

#include "common/base/buffer.h"
#include "common/base/macros.h"
#include "common/os/clock.h"
#include "common/os/socket.h"
#include "common/os/thread.h"
#include "openssl_use.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_BYTES (16 * KIB)
#define PIECE_BYTES (256 * KIB)
#define MAX_HANDSHAKE_BYTES (128 * KIB)
#define MAX_HELPERS 2
#define STAGE_SPIN (200 * MICROSECOND)
/* How long bytes whose sender has gone wait for a receiver that takes none. */
#define LINGER_SECONDS 10
#define SILENCE_CHECK_SECONDS 2

enum { RECEIVING, CONVERTING, SENDING, STAGE_COUNT };

struct direction {
    struct tunnel *tunnel;
    const struct direction *opposite;
    int from, to;
    bool encrypts;
    pthread_mutex_t stages[STAGE_COUNT];
    atomic_bool moved, ended;
    pthread_t helpers[MAX_HELPERS];
    size_t helper_count; /* under RECEIVING */
    bool broken;         /* under SENDING */
};

struct tunnel {
    int network, plain;
    bool is_server;
    struct direction outward, inward;
    atomic_uint outward_pieces; /* each counts from before it is received until it is sent */
    pthread_mutex_t lock;       /* for all below */
    SSL *ssl;
    const char *unread; /* what OpenSSL reads next */
    size_t unread_size;
    struct buffer unsent; /* what it has written */
    struct buffer early;  /* what came in behind the handshake */
};

static int bio_read(BIO *bio, char *bytes, int room) {
    struct tunnel *tunnel = BIO_get_data(bio);
    size_t size = LESSER((size_t)room, tunnel->unread_size);
    BIO_clear_retry_flags(bio);
    if (!size) {
        BIO_set_retry_read(bio);
        return -1;
    }
    memcpy(bytes, tunnel->unread, size);
    tunnel->unread += size;
    tunnel->unread_size -= size;
    return (int)size;
}

static int bio_write(BIO *bio, const char *bytes, int size) {
    struct tunnel *tunnel = BIO_get_data(bio);
    buffer_append(&tunnel->unsent, bytes, (size_t)size);
    return tunnel->unsent.failed ? -1 : size;
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *memory_method;

static void make_method(void) {
    memory_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "clserve tunnel");
    if (memory_method) {
        BIO_meth_set_read(memory_method, bio_read);
        BIO_meth_set_write(memory_method, bio_write);
        BIO_meth_set_ctrl(memory_method, bio_control);
    }
}

SSL_CTX *tunnel_context_create(const SSL_METHOD *(*method)(void)) {
    if (!openssl_enter())
        return NULL;
    /* The fastest cipher first. */
    const char *ciphers =
        "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";
    SSL_CTX *context = SSL_CTX_new(method());
    bool is_set = context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                  SSL_CTX_set_num_tickets(context, 0) && SSL_CTX_set_ciphersuites(context, ciphers);
    if (!is_set)
        SSL_CTX_free(context);
    openssl_leave();
    return is_set ? context : NULL;
}

static void direction_init(struct direction *direction, struct tunnel *tunnel, bool encrypts) {
    *direction = (struct direction){.tunnel = tunnel,
                                    .opposite = encrypts ? &tunnel->inward : &tunnel->outward,
                                    .from = encrypts ? tunnel->plain : tunnel->network,
                                    .to = encrypts ? tunnel->network : tunnel->plain,
                                    .encrypts = encrypts};
    for (size_t i = 0; i < STAGE_COUNT; i++)
        pthread_mutex_init(&direction->stages[i], NULL);
}

struct tunnel *tunnel_create(SSL_CTX *context, int network, int plain) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_method);
    struct tunnel *tunnel = malloc(sizeof *tunnel);
    if (!tunnel) {
        descriptor_close(network);
        descriptor_close(plain);
        return NULL;
    }
    *tunnel = (struct tunnel){.network = network, .plain = plain, .ssl = SSL_new(context)};
    pthread_mutex_init(&tunnel->lock, NULL);
    direction_init(&tunnel->outward, tunnel, true);
    direction_init(&tunnel->inward, tunnel, false);
    BIO *bio = tunnel->ssl && memory_method ? BIO_new(memory_method) : NULL;
    if (!bio) {
        tunnel_destroy(tunnel);
        return NULL;
    }
    BIO_set_data(bio, tunnel);
    SSL_set_bio(tunnel->ssl, bio, bio);
    tunnel->is_server = SSL_is_server(tunnel->ssl);
    (tunnel->is_server ? SSL_set_accept_state : SSL_set_connect_state)(tunnel->ssl);
    return tunnel;
}

SSL *tunnel_ssl(struct tunnel *tunnel) {
    return tunnel->ssl;
}

/* Waits for `events` on `fd`. Returns 0, ETIMEDOUT, or EPIPE if `other` has hung up instead. */
static int await(struct tunnel *tunnel, int fd, unsigned events, int other, uint64_t deadline) {
    struct socket_watch watched[] = {{fd, events}, {other}};
    for (uint64_t check = clock_after(SILENCE_CHECK_SECONDS);
         !socket_wait_for_any(watched, COUNT_OF(watched), LESSER(check, deadline));
         check = clock_after(SILENCE_CHECK_SECONDS)) {
        if (deadline <= check)
            return ETIMEDOUT;
        if (socket_is_silent(tunnel->network, SILENCE_SECONDS))
            tunnel_interrupt(tunnel);
    }
    return watched[1].is_ready && !watched[0].is_ready ? EPIPE : 0;
}

/* Fills the empty `piece` with what has come. Returns 0 or an errno value. */
static int receive(const struct direction *direction, struct buffer *piece, size_t room,
                   uint64_t deadline) {
    if (!buffer_reserve(piece, room))
        return ENOMEM;
    for (int problem = 0;; problem = await(direction->tunnel, direction->from, SOCKET_READ,
                                           direction->to, deadline)) {
        if (problem)
            return problem;
        direction->tunnel->outward_pieces += direction->encrypts;
        ssize_t got = socket_receive(direction->from, piece->data, room);
        if (got > 0) {
            piece->size = (size_t)got;
            return 0;
        }
        direction->tunnel->outward_pieces -= direction->encrypts;
        if (!got || (errno != EAGAIN && errno != EINTR))
            return got ? errno : ECONNRESET;
    }
}

static int send_all(const struct direction *direction, const struct buffer *piece,
                    uint64_t deadline) {
    int problem = 0;
    for (size_t done = 0; done < piece->size && !problem;) {
        ssize_t sent = socket_send(direction->to, piece->data + done, piece->size - done);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN && errno != EINTR)
            problem = errno;
        else if ((problem = await(direction->tunnel, direction->to, SOCKET_WRITE, direction->from,
                                  deadline)) == EPIPE)
            problem = await(direction->tunnel, direction->to, SOCKET_WRITE, -1,
                            clock_after(LINGER_SECONDS));
    }
    return problem;
}

/* Returns 0 at its end, EAGAIN if it needs more input, or another errno value. */
static int advance_handshake(SSL *ssl) {
    if (!openssl_enter())
        return ECANCELED;
    ERR_clear_error();
    int result = SSL_do_handshake(ssl), state = 0;
    if (result != 1)
        state = SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ ? EAGAIN : EPROTO;
    openssl_leave();
    return state;
}

int tunnel_shake_hands(struct tunnel *tunnel, uint64_t deadline) {
    for (size_t total = 0; total < MAX_HANDSHAKE_BYTES; total += tunnel->early.size) {
        int state = advance_handshake(tunnel->ssl);
        int problem = send_all(&tunnel->outward, &tunnel->unsent, deadline);
        tunnel->unsent.size = 0;
        if (state && state != EAGAIN)
            return state;
        if (!state || problem ||
            (problem = receive(&tunnel->inward, &tunnel->early, RECORD_BYTES, deadline)))
            return problem;
        tunnel->unread = tunnel->early.data;
        tunnel->unread_size = tunnel->early.size;
    }
    return EMSGSIZE;
}

static bool encrypt_piece(struct tunnel *tunnel, const struct buffer *in, struct buffer *out) {
    bool good = SSL_write(tunnel->ssl, in->data, (int)in->size) > 0;
    struct buffer empty = *out;
    *out = tunnel->unsent;
    tunnel->unsent = empty;
    return good;
}

static bool decrypt_piece(struct tunnel *tunnel, const struct buffer *in, struct buffer *out) {
    tunnel->unread = in->data;
    tunnel->unread_size = in->size;
    int got = 0;
    /* A record that was begun in the last piece comes out too. */
    while (buffer_reserve(out, RECORD_BYTES) &&
           (got = SSL_read(tunnel->ssl, out->data + out->size, RECORD_BYTES)) > 0)
        out->size += (size_t)got;
    tunnel->unread_size = 0;
    return !out->failed && SSL_get_error(tunnel->ssl, got) == SSL_ERROR_WANT_READ;
}

static bool convert(struct direction *direction, const struct buffer *in, struct buffer *out) {
    struct tunnel *tunnel = direction->tunnel;
    pthread_mutex_lock(&tunnel->lock);
    bool good = (direction->encrypts ? encrypt_piece : decrypt_piece)(tunnel, in, out);
    pthread_mutex_unlock(&tunnel->lock);
    return good;
}

/* A stage is free again sooner than a sleeping thread wakes. */
static void enter(struct direction *direction, int stage) {
    pthread_mutex_t *lock = &direction->stages[stage];
    for (uint64_t start = clock_now(); pthread_mutex_trylock(lock); thread_yield()) {
        if (clock_now() - start > STAGE_SPIN) {
            pthread_mutex_lock(lock);
            break;
        }
    }
    if (stage != RECEIVING)
        pthread_mutex_unlock(&direction->stages[stage - 1]);
}

static void *pump(void *argument);

static bool take_piece(struct direction *direction, struct buffer *piece) {
    struct tunnel *tunnel = direction->tunnel;
    if (!direction->encrypts && tunnel->early.data) {
        /* The handshake's last read may have brought more. */
        pthread_mutex_lock(&tunnel->lock);
        buffer_append(piece, tunnel->unread, tunnel->unread_size);
        tunnel->unread_size = 0;
        buffer_release(&tunnel->early);
        pthread_mutex_unlock(&tunnel->lock);
        return !piece->failed;
    }
    /* A peer that has not been answered, or has been sent away, gets little memory. */
    bool welcome = direction->opposite->moved && !direction->opposite->ended;
    if (direction->ended || receive(direction, piece, welcome ? PIECE_BYTES : RECORD_BYTES, NEVER))
        return false;
    if (piece->size > 2 * RECORD_BYTES && direction->helper_count < MAX_HELPERS &&
        !pthread_create(&direction->helpers[direction->helper_count], NULL, pump, direction))
        direction->helper_count++;
    return true;
}

/* The gateway tells the daemon how the link ended in the way that socket_was_lost reads, so it
 * leaves the plain socket half open until the daemon has looked. */
static void end_direction(struct direction *direction) {
    struct tunnel *tunnel = direction->tunnel;
    direction->ended = true;
    direction->broken = true;
    if (socket_was_lost(tunnel->network))
        tunnel_interrupt(tunnel);
    socket_shut(direction->to, SOCKET_WRITE);
    if (direction->encrypts && tunnel->is_server)
        socket_wait(tunnel->plain, 0, clock_after(2 * LINGER_SECONDS));
    socket_shut(direction->from, SOCKET_READ);
}

static void *pump(void *argument) {
    struct direction *direction = argument;
    struct buffer in = {0}, out = {0};
    for (bool good = true; good; in.size = out.size = 0) {
        enter(direction, RECEIVING);
        good = take_piece(direction, &in);
        enter(direction, CONVERTING);
        good = good && convert(direction, &in, &out);
        enter(direction, SENDING);
        direction->moved |= out.size > 0;
        good = !direction->broken && !send_all(direction, &out, NEVER) && good;
        if (direction->encrypts && in.size)
            direction->tunnel->outward_pieces--;
        if (!good && !direction->broken)
            end_direction(direction);
        pthread_mutex_unlock(&direction->stages[SENDING]);
    }
    buffer_release(&in);
    buffer_release(&out);
    return NULL;
}

static void *run_direction(void *argument) {
    struct direction *direction = argument;
    pump(direction);
    /* Whoever has this lock from now on sees the end, and starts no helper. */
    pthread_mutex_lock(&direction->stages[RECEIVING]);
    pthread_mutex_unlock(&direction->stages[RECEIVING]);
    for (size_t i = 0; i < direction->helper_count; i++)
        pthread_join(direction->helpers[i], NULL);
    return NULL;
}

void tunnel_run(struct tunnel *tunnel) {
    pthread_t outward;
    if (!pthread_create(&outward, NULL, run_direction, &tunnel->outward)) {
        run_direction(&tunnel->inward);
        pthread_join(outward, NULL);
    }
    tunnel_interrupt(tunnel);
}

void tunnel_interrupt(struct tunnel *tunnel) {
    socket_shut(tunnel->plain, SOCKET_READ | SOCKET_WRITE);
    socket_shut(tunnel->network, SOCKET_READ | SOCKET_WRITE);
}

void tunnel_await_sent(struct tunnel *tunnel, uint64_t deadline) {
    while (!tunnel->outward.ended && clock_now() < deadline)
        clock_sleep_until(clock_now() + 100 * MICROSECOND);
}

void tunnel_flush(struct tunnel *tunnel, int end, uint64_t deadline) {
    socket_await_taken(end, deadline);
    while (tunnel->outward_pieces && clock_now() < deadline)
        clock_sleep_until(clock_now() + 100 * MICROSECOND);
}

void tunnel_destroy(struct tunnel *tunnel) {
    if (!tunnel)
        return;
    if (openssl_enter()) {
        SSL_free(tunnel->ssl);
        openssl_leave();
    }
    buffer_release(&tunnel->unsent);
    buffer_release(&tunnel->early);
    descriptor_close(tunnel->network);
    descriptor_close(tunnel->plain);
    free(tunnel);
}
