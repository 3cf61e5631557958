/* ssh://: each connection is a channel of the process's one login to that host. A login lasts until
 * its link or the process ends, and has a thread that carries its channels. */
#include "bootstrap.h"
#include "common/os/clock.h"
#include "login.h"
#include "protocol/transport/mux.h"

#include <stdlib.h>
#include <string.h>

/* How long a cluster's queue may keep the daemon from its first answer. */
#define ALLOCATION_SECONDS UINT64_C(1000000000)

struct carrier {
    struct list node; /* in `carriers` while it is logging in or takes channels */
    char *description;
    bool is_ready;
    struct login login;
    struct stream trunk;
    struct mux mux;        /* its thread's */
    struct buffer offered; /* sockets for new channels */
    int doorbell[2];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the list and all that is offered */
static pthread_cond_t login_ended;
static struct list carriers, inherited;

static struct login *login_of(struct stream *trunk) {
    return &CONTAINER_OF(trunk, struct carrier, trunk)->login;
}

static ssize_t read_trunk(struct stream *trunk, void *bytes, size_t size) {
    return socket_receive(login_of(trunk)->streams.output, bytes, size);
}

static ssize_t write_trunk(struct stream *trunk, const struct iovec *parts, int count) {
    return socket_send(login_of(trunk)->streams.input, parts->iov_base, parts->iov_len);
}

/* With the lock held. */
static void open_offered(struct carrier *carrier) {
    const int *sockets = (const void *)carrier->offered.data;
    for (size_t i = 0; i < carrier->offered.size / sizeof *sockets; i++)
        mux_open(&carrier->mux, sockets[i]);
    carrier->offered.size = 0;
}

static void destroy(struct carrier *carrier) {
    mux_release(&carrier->mux);
    descriptor_close(carrier->doorbell[0]);
    descriptor_close(carrier->doorbell[1]);
    buffer_release(&carrier->offered);
    free(carrier->description);
    free(carrier);
}

/* The relay's beats show a dead link even where ssh shares another's connection. A process that has
 * only been stopped finds them waiting. */
static bool is_silent(const struct carrier *carrier) {
    return clock_now() > carrier->mux.heard_at + SILENCE_SECONDS * SECOND &&
           !socket_wait(carrier->login.streams.output, SOCKET_READ, 0);
}

static void *carry(void *argument) {
    struct carrier *carrier = argument;
    struct mux *mux = &carrier->mux;
    while (mux->state == MUX_OPEN && !is_silent(carrier)) {
        struct socket_watch others[] = {{carrier->doorbell[0], SOCKET_READ},
                                        {carrier->login.streams.messages, SOCKET_READ}};
        mux_step(mux, others, COUNT_OF(others), mux->heard_at + SILENCE_SECONDS * SECOND);
        if (others[0].is_ready) {
            char rings[64];
            socket_receive(carrier->doorbell[0], rings, sizeof rings);
            pthread_mutex_lock(&lock);
            open_offered(carrier);
            pthread_mutex_unlock(&lock);
        }
        if (others[1].is_ready)
            login_show_messages(&carrier->login);
    }
    pthread_mutex_lock(&lock);
    list_remove(&carrier->node);
    open_offered(carrier);
    pthread_mutex_unlock(&lock);
    if (mux->state != MUX_OPEN && carrier->login.ssh) /* it may yet say why */
        process_await_end(carrier->login.ssh, clock_now() + 100 * MILLISECOND);
    login_show_messages(&carrier->login);
    login_close(&carrier->login);
    for (mux->state = MUX_BROKEN; mux->channel_count;)
        mux_step(mux, NULL, 0, NEVER);
    destroy(carrier);
    return NULL;
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&lock);
}

/* The child logs in for itself, and must not keep its parent's logins alive. */
static void begin_child(void) {
    LIST_EACH (struct carrier, carrier, &carriers, node) {
        if (carrier->is_ready)
            login_forget(&carrier->login);
        list_remove(&carrier->node);
        list_append(&inherited, &carrier->node);
    }
    condition_init(&login_ended);
    pthread_mutex_unlock(&lock);
}

static void set_up(void) {
    condition_init(&login_ended);
    pthread_atfork(before_fork, after_fork, begin_child);
}

static cls_status begin_carrying(struct carrier *carrier) {
    pthread_t thread;
    carrier->trunk = (struct stream){read_trunk, write_trunk, carrier->login.streams.output};
    carrier->mux = (struct mux){.trunk = &carrier->trunk,
                                .output_fd = carrier->login.streams.input,
                                .heard_at = clock_now()};
    buffer_append(&carrier->mux.out, MUX_PREAMBLE, strlen(MUX_PREAMBLE));
    int problem = socket_pair(carrier->doorbell);
    if (problem)
        return fail(CLS_E_SYSTEM, "cannot create a socket: %s", strerror(problem));
    cls_status status = thread_start(&thread, carry, carrier);
    if (!status)
        pthread_detach(thread);
    return status;
}

/* Called and returns with the lock held. Takes over `description`. NULL sets the thread's error. */
static struct carrier *log_in(char *description, const struct url *url,
                              const struct settings *settings, struct transport *transport,
                              uint64_t deadline) {
    struct carrier *carrier = malloc(sizeof *carrier);
    if (!carrier) {
        free(description);
        (void)fail_no_memory();
        return NULL;
    }
    *carrier = (struct carrier){.description = description, .doorbell = {-1, -1}};
    list_append(&carriers, &carrier->node);
    pthread_mutex_unlock(&lock);
    cls_status status = login_open(&carrier->login, url, settings, transport, deadline);
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&login_ended);
    if (!status && !begin_carrying(carrier)) {
        carrier->is_ready = true;
        return carrier;
    }
    if (!status)
        login_close(&carrier->login);
    list_remove(&carrier->node);
    destroy(carrier);
    return NULL;
}

static struct carrier *find(const char *description) {
    LIST_EACH (struct carrier, carrier, &carriers, node)
        if (!strcmp(carrier->description, description))
            return carrier;
    return NULL;
}

/* Called and returns with the lock held. NULL sets the thread's error. */
static struct carrier *obtain(const struct url *url, const struct settings *settings,
                              struct transport *transport, uint64_t deadline) {
    char *description = login_describe(url);
    if (!description) {
        (void)fail_no_memory();
        return NULL;
    }
    struct carrier *carrier;
    while ((carrier = find(description)) && !carrier->is_ready && clock_now() < deadline)
        condition_wait(&login_ended, &lock, deadline);
    if (!carrier)
        return log_in(description, url, settings, transport, deadline);
    free(description);
    if (carrier->is_ready) {
        /* If the login is dead, that shows sooner than this. */
        transport->patience += SILENCE_SECONDS * SECOND;
        transport->is_reused = true;
        return carrier;
    }
    (void)fail(CLS_E_UNREACHABLE, "the login to %s did not finish in time", url->host);
    return NULL;
}

cls_status ssh_open(struct transport *transport, const struct url *url,
                    const struct settings *settings, int end, uint64_t deadline) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    if (bootstrap_has_prefix())
        transport->patience = ALLOCATION_SECONDS * SECOND;
    pthread_mutex_lock(&lock);
    struct carrier *carrier = obtain(url, settings, transport, deadline);
    cls_status status = carrier ? CLS_OK : thread_error()->code;
    if (carrier) {
        buffer_append(&carrier->offered, &end, sizeof end);
        socket_send(carrier->doorbell[1], "", 1);
        if (carrier->offered.failed)
            status = fail_no_memory();
    }
    pthread_mutex_unlock(&lock);
    if (status)
        descriptor_close(end);
    return status;
}
