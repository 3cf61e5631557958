/* Channels over one stream. */
#include "mux.h"

#include "common/os/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (256 * KIB)
/* Twice ssh's own window, so that it is not the one that limits. */
#define WINDOW_BYTES (4 * MIB)
/* A socket that has hung up is emptied whatever the window says. */
#define MAX_UNSENT_BYTES (WINDOW_BYTES + 16 * MIB)
#define MAX_CHANNELS 2048
/* How long an ending channel waits for a socket that neither reads nor hangs up. */
#define LINGER_SECONDS 10

enum { KIND_BEAT, KIND_OPEN, KIND_DATA, KIND_CREDIT, KIND_CLOSE, KIND_LOST };

struct channel {
    struct list node;
    uint32_t number;
    int fd;
    int64_t credit;       /* how much the other side has room for */
    size_t owed;          /* delivered, and not yet credited */
    struct buffer unsent; /* for the socket, from `unsent_from` */
    size_t unsent_from;
    uint64_t linger_until; /* 0 until the other side has closed it */
    bool is_shut;
};

static void put(struct mux *mux, uint32_t kind, uint32_t channel, size_t size) {
    struct mux_header header = {kind, channel, (uint32_t)size};
    if (mux->state == MUX_OPEN)
        buffer_append(&mux->out, &header, sizeof header);
}

static void add(struct mux *mux, uint32_t number, int fd) {
    bool has_room = fd >= 0 && mux->channel_count < MAX_CHANNELS;
    struct channel *channel = has_room ? malloc(sizeof *channel) : NULL;
    if (!channel) {
        descriptor_close(fd);
        put(mux, KIND_CLOSE, number, 0);
        return;
    }
    *channel = (struct channel){.number = number, .fd = fd, .credit = WINDOW_BYTES};
    list_append(&mux->channels, &channel->node);
    mux->channel_count++;
}

static void destroy(struct mux *mux, struct channel *channel) {
    list_remove(&channel->node);
    mux->channel_count--;
    descriptor_close(channel->fd);
    buffer_release(&channel->unsent);
    free(channel);
}

void mux_open(struct mux *mux, int fd) {
    put(mux, KIND_OPEN, ++mux->last_channel, 0);
    add(mux, mux->last_channel, fd);
}

void mux_beat(struct mux *mux) {
    if (!mux->out.size)
        put(mux, KIND_BEAT, 0, 0);
}

/* NULL for one that has ended on either side, of which frames may still be on their way. */
static struct channel *find(struct mux *mux, uint32_t number) {
    LIST_EACH (struct channel, channel, &mux->channels, node)
        if (channel->number == number && !channel->linger_until)
            return channel;
    return NULL;
}

static size_t unsent_size(const struct channel *channel) {
    return channel->unsent.size - channel->unsent_from;
}

/* Returns how many bytes are done with. A socket that takes no more shows its end when read. */
static size_t deliver(struct mux *mux, struct channel *channel, const char *bytes, size_t size) {
    ssize_t sent = socket_send(channel->fd, bytes, size);
    if (sent < 0)
        sent = errno == EAGAIN || errno == EINTR ? 0 : (ssize_t)size;
    channel->owed += (size_t)sent;
    if (sent && channel->linger_until) {
        channel->linger_until = clock_after(LINGER_SECONDS);
    } else if (channel->owed >= WINDOW_BYTES / 4) {
        put(mux, KIND_CREDIT, channel->number, channel->owed);
        channel->owed = 0;
    }
    return (size_t)sent;
}

static void deliver_unsent(struct mux *mux, struct channel *channel) {
    struct buffer *unsent = &channel->unsent;
    channel->unsent_from +=
        deliver(mux, channel, unsent->data + channel->unsent_from, unsent_size(channel));
    if (channel->unsent_from > unsent->size / 2) {
        buffer_drop_front(unsent, channel->unsent_from);
        channel->unsent_from = 0;
    }
}

static void take_data(struct mux *mux, const char *bytes, size_t size) {
    struct channel *channel = find(mux, mux->arriving.channel);
    mux->arriving.size -= (uint32_t)size;
    if (!channel)
        return;
    size_t sent = unsent_size(channel) ? 0 : deliver(mux, channel, bytes, size);
    if (sent < size)
        buffer_append(&channel->unsent, bytes + sent, size - sent);
    if (channel->unsent.failed || unsent_size(channel) > MAX_UNSENT_BYTES)
        mux->state = MUX_BROKEN;
}

static void take_header(struct mux *mux, struct mux_header header) {
    struct channel *channel = find(mux, header.channel);
    bool may_open = mux->connect && header.channel > mux->last_channel;
    if (header.kind == KIND_OPEN && may_open)
        add(mux, mux->last_channel = header.channel, mux->connect());
    else if (header.kind == KIND_DATA)
        mux->arriving = header;
    else if (header.kind == KIND_CREDIT && channel)
        channel->credit = LESSER(channel->credit + header.size, (int64_t)WINDOW_BYTES);
    else if (header.kind == KIND_CLOSE && channel)
        channel->linger_until = clock_after(LINGER_SECONDS);
    else if (header.kind == KIND_LOST && channel)
        destroy(mux, channel);
    else if (header.kind == KIND_OPEN || header.kind > KIND_LOST)
        mux->state = MUX_BROKEN;
}

static void read_trunk(struct mux *mux) {
    struct buffer *in = &mux->in;
    char *room = buffer_reserve(in, PIECE_BYTES);
    ssize_t got = room ? mux->trunk->read(mux->trunk, room, PIECE_BYTES) : -1;
    if (got <= 0) {
        if (!room || !got || (errno != EAGAIN && errno != EINTR))
            mux->state = got ? MUX_BROKEN : MUX_ENDED;
        return;
    }
    mux->heard_at = clock_now();
    in->size += (size_t)got;
    size_t used = 0;
    for (size_t left; mux->state == MUX_OPEN && (left = in->size - used);) {
        struct mux_header header;
        if (mux->arriving.size) {
            size_t size = LESSER(left, mux->arriving.size);
            take_data(mux, in->data + used, size);
            used += size;
        } else if (left >= sizeof header) {
            memcpy(&header, in->data + used, sizeof header);
            used += sizeof header;
            take_header(mux, header);
        } else {
            break;
        }
    }
    buffer_drop_front(in, used);
}

static void write_trunk(struct mux *mux) {
    struct buffer *out = &mux->out;
    if (mux->state != MUX_OPEN || (!out->size && !out->failed))
        return;
    ssize_t sent =
        out->failed ? -1 : mux->trunk->write(mux->trunk, &(struct iovec){out->data, out->size}, 1);
    if (sent > 0)
        buffer_drop_front(out, (size_t)sent);
    else if (out->failed || (errno != EAGAIN && errno != EINTR))
        mux->state = MUX_BROKEN;
}

/* An ending channel's input is dropped. False at the socket's end. */
static bool read_channel(struct mux *mux, struct channel *channel, size_t room) {
    struct mux_header header = {KIND_DATA, channel->number};
    char *frame = buffer_reserve(&mux->out, sizeof header + room);
    if (!frame)
        return false;
    ssize_t got = socket_receive(channel->fd, frame + sizeof header, room);
    if (got > 0 && !channel->linger_until) {
        header.size = (uint32_t)got;
        memcpy(frame, &header, sizeof header);
        mux->out.size += sizeof header + header.size;
        channel->credit -= got;
    }
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

static size_t room_for(const struct mux *mux, const struct channel *channel) {
    if (channel->linger_until)
        return PIECE_BYTES;
    bool has_room = channel->credit > 0 && mux->out.size < PIECE_BYTES;
    return has_room ? LESSER((size_t)channel->credit, PIECE_BYTES) : 0;
}

/* The socket is first only shut down, which tells a daemon that its client closed; see
 * socket_was_lost. False once there is nothing more to wait for. */
static bool go_on_ending(struct channel *channel) {
    bool is_late = clock_now() >= channel->linger_until;
    if (channel->is_shut)
        return !is_late;
    if (is_late || !unsent_size(channel)) {
        socket_shut(channel->fd, SOCKET_WRITE);
        channel->unsent_from = channel->unsent.size;
        channel->is_shut = true;
        channel->linger_until = clock_after(LINGER_SECONDS);
    }
    return true;
}

static void serve(struct mux *mux, struct channel *channel, const struct socket_watch *watch) {
    if (watch->is_ready && unsent_size(channel))
        deliver_unsent(mux, channel);
    size_t room = watch->has_hung_up ? PIECE_BYTES : room_for(mux, channel);
    bool is_open = !watch->is_ready || !room || read_channel(mux, channel, room);
    if (is_open && (!channel->linger_until || go_on_ending(channel)))
        return;
    bool is_lost = mux->passes_on_losses && socket_was_lost(channel->fd);
    if (!channel->linger_until)
        put(mux, is_lost ? KIND_LOST : KIND_CLOSE, channel->number, 0);
    destroy(mux, channel);
}

static void watch(struct mux *mux, int fd, unsigned events) {
    buffer_append(&mux->watches, &(struct socket_watch){fd, events}, sizeof(struct socket_watch));
}

/* Returns the deadline, which an ending channel may bring forward. */
static uint64_t watch_channels(struct mux *mux, uint64_t deadline) {
    LIST_EACH (struct channel, channel, &mux->channels, node) {
        if (mux->state != MUX_OPEN && !channel->linger_until)
            channel->linger_until = clock_after(LINGER_SECONDS);
        if (channel->linger_until) {
            bool is_due = !channel->is_shut && !unsent_size(channel);
            deadline = is_due ? 0 : LESSER(deadline, channel->linger_until);
        }
        watch(mux, channel->fd,
              (room_for(mux, channel) ? SOCKET_READ : 0) |
                  (unsent_size(channel) ? SOCKET_WRITE : 0));
    }
    return deadline;
}

void mux_step(struct mux *mux, struct socket_watch *others, size_t count, uint64_t deadline) {
    enum { INPUT, OUTPUT, OTHERS };
    bool is_open = mux->state == MUX_OPEN;
    write_trunk(mux);
    if (is_open && mux->state != MUX_OPEN)
        return;
    mux->watches.size = 0;
    watch(mux, is_open ? mux->trunk->fd : -1, SOCKET_READ);
    watch(mux, is_open && mux->out.size ? mux->output_fd : -1, SOCKET_WRITE);
    for (size_t i = 0; i < count; i++)
        watch(mux, others[i].fd, others[i].events);
    /* The first has the first go at the trunk's room, so they take turns at being first. */
    if (mux->channel_count > 1) {
        struct list *first = mux->channels.next;
        list_remove(first);
        list_append(&mux->channels, first);
    }
    deadline = watch_channels(mux, deadline);
    if (mux->watches.failed) {
        mux_release(mux);
        return;
    }
    struct socket_watch *watches = (void *)mux->watches.data, *next = watches + OTHERS;
    socket_wait_for_any(watches, mux->watches.size / sizeof *watches, deadline);
    for (size_t i = 0; i < count; i++)
        others[i] = *next++;
    LIST_EACH (struct channel, channel, &mux->channels, node)
        serve(mux, channel, next++);
    if (watches[INPUT].is_ready)
        read_trunk(mux);
}

void mux_release(struct mux *mux) {
    mux->state = MUX_BROKEN;
    LIST_EACH (struct channel, channel, &mux->channels, node)
        destroy(mux, channel);
    buffer_release(&mux->in);
    buffer_release(&mux->out);
    buffer_release(&mux->watches);
}
