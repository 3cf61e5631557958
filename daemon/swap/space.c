/* Allocates, writes and reads the parts of a swap file. */
#include "space.h"

#include "common/base/allocate.h"
#include "daemon/spool/files.h"
#include "root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define GRAIN 64
#define PAGE (4 * KIB)
#define POPULATE_WRITE 23 /* for madvise, from Linux 5.14; without it, each page faults */

struct extent {
    uint64_t start, end;
};

static uint64_t rounded_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

static struct extent extent_of(const struct msg_copy_place *place) {
    return (struct extent){place->offset, place->offset + rounded_up(place->size, GRAIN)};
}

static struct extent *extents_in(const struct buffer *buffer, size_t *count) {
    *count = buffer->size / sizeof(struct extent);
    return (struct extent *)(void *)buffer->data;
}

static void remove_gap(struct space *space, size_t index) {
    size_t count;
    struct extent *gaps = extents_in(&space->gaps, &count);
    memmove(&gaps[index], &gaps[index + 1], (count - index - 1) * sizeof *gaps);
    space->gaps.size -= sizeof *gaps;
}

static void insert_gap(struct space *space, size_t index, struct extent gap) {
    size_t count;
    allocated(buffer_reserve(&space->gaps, sizeof gap));
    struct extent *gaps = extents_in(&space->gaps, &count);
    memmove(&gaps[index + 1], &gaps[index], (count - index) * sizeof gap);
    gaps[index] = gap;
    space->gaps.size += sizeof gap;
}

void space_init(struct space *space, int fd, bool on_disk) {
    *space = (struct space){.fd = fd, .on_disk = on_disk, .end = on_disk ? ROOT_BYTES : 0};
}

struct msg_copy_place space_take(struct space *space, uint64_t size) {
    uint64_t taken = rounded_up(size, GRAIN), offset;
    size_t count, index = 0;
    struct extent *gaps = extents_in(&space->gaps, &count);
    while (index < count && gaps[index].end - gaps[index].start < taken)
        index++;
    if (index == count) {
        offset = space->end;
        space->end += taken;
    } else {
        offset = gaps[index].start;
        if ((gaps[index].start += taken) == gaps[index].end)
            remove_gap(space, index);
    }
    space->used += taken;
    return (struct msg_copy_place){space->on_disk, offset, size};
}

/* A file system that cannot do this keeps the blocks, which are then used again. */
static void punch(const struct space *space, uint64_t start, uint64_t end) {
    start = rounded_up(start, PAGE);
    end -= end % PAGE;
    if (start < end)
        fallocate(space->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                  (off_t)(end - start));
}

void space_discard(const struct space *space, const struct msg_copy_place *place) {
    punch(space, place->offset, place->offset + place->size);
}

static size_t first_gap_after(const struct space *space, uint64_t offset) {
    size_t low = 0, high;
    const struct extent *gaps = extents_in(&space->gaps, &high);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (gaps[middle].start < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void space_give_back(struct space *space, const struct msg_copy_place *place) {
    struct extent freed = extent_of(place), gap = freed;
    size_t count, index = first_gap_after(space, freed.start);
    const struct extent *gaps = extents_in(&space->gaps, &count);
    space->used -= freed.end - freed.start;
    if (index < count && gaps[index].start == gap.end) {
        gap.end = gaps[index].end;
        remove_gap(space, index);
    }
    if (index && gaps[index - 1].end == gap.start) {
        gap.start = gaps[--index].start;
        remove_gap(space, index);
    }
    if (gap.end == space->end) {
        space->end = gap.start;
        gap.end += PAGE;
    } else {
        insert_gap(space, index, gap);
    }
    punch(space, GREATER(gap.start, freed.start - freed.start % PAGE),
          LESSER(gap.end, freed.end + PAGE));
}

void space_claim(struct space *space, const struct msg_copy_place *place) {
    struct extent claim = extent_of(place);
    buffer_append(&space->claims, &claim, sizeof claim);
}

static int by_start(const void *one, const void *other) {
    uint64_t a = ((const struct extent *)one)->start, b = ((const struct extent *)other)->start;
    return (a > b) - (a < b);
}

void space_settle(struct space *space) {
    size_t count;
    struct extent *claims = extents_in(&space->claims, &count);
    if (space->claims.failed)
        allocated(NULL);
    if (count)
        qsort(claims, count, sizeof *claims, by_start);
    for (size_t i = 0; i < count; i++) {
        if (claims[i].start > space->end) {
            insert_gap(space, space->gaps.size / sizeof *claims,
                       (struct extent){space->end, claims[i].start});
            punch(space, space->end, claims[i].start);
            space->end = claims[i].start;
        }
        space->used += claims[i].end - LESSER(space->end, claims[i].end);
        space->end = GREATER(space->end, claims[i].end);
    }
    buffer_release(&space->claims);
    off_t size = lseek(space->fd, 0, SEEK_END);
    if (size > 0)
        punch(space, space->end, (uint64_t)size + PAGE);
}

/* A sum lets threads take blocks in any order. The seed and the factor tie each to its position. */
static void add_to_sum(const struct msg_copy_place *place, uint64_t at, const void *bytes,
                       _Atomic uint64_t *sum) {
    uint64_t number = at / SWAP_BLOCK_BYTES + 1;
    if (place->on_disk)
        *sum += (2 * number - 1) * spool_crc((uint32_t)number, bytes, space_block_size(place, at));
}

bool space_write_block(const struct space *space, const struct msg_copy_place *place, uint64_t at,
                       const void *bytes, _Atomic uint64_t *sum) {
    add_to_sum(place, at, bytes, sum);
    return spool_write_at(space->fd, bytes, space_block_size(place, at), place->offset + at);
}

bool space_read_block(const struct space *space, const struct msg_copy_place *place, uint64_t at,
                      void *bytes, _Atomic uint64_t *sum) {
    if (!spool_read_at(space->fd, bytes, space_block_size(place, at), place->offset + at))
        return false;
    add_to_sum(place, at, bytes, sum);
    return true;
}

char *space_map(const struct space *space, const struct msg_copy_place *place) {
    off_t end = (off_t)(place->offset + place->size);
    uint64_t skipped = place->offset % (uint64_t)getpagesize();
    if (place->on_disk || (lseek(space->fd, 0, SEEK_END) < end && ftruncate(space->fd, end)))
        return NULL;
    char *mapped = mmap(NULL, skipped + place->size, PROT_READ | PROT_WRITE, MAP_SHARED, space->fd,
                        (off_t)(place->offset - skipped));
    return mapped == MAP_FAILED ? NULL : mapped + skipped;
}

void space_write_mapped(char *mapped, const struct msg_copy_place *place, uint64_t at,
                        const void *bytes) {
    size_t size = space_block_size(place, at), skipped = place->offset % (uint64_t)getpagesize();
    madvise(mapped + at - skipped, skipped + size, POPULATE_WRITE);
    memcpy(mapped + at, bytes, size);
    madvise(mapped + at - skipped, skipped + size, MADV_DONTNEED);
}

void space_unmap(char *mapped, const struct msg_copy_place *place) {
    uint64_t skipped = place->offset % (uint64_t)getpagesize();
    if (mapped)
        munmap(mapped - skipped, skipped + place->size);
}

bool space_write(const struct space *space, struct msg_copy_place *place, const void *bytes) {
    _Atomic uint64_t sum = 0;
    for (uint64_t at = 0; at < place->size; at += SWAP_BLOCK_BYTES)
        if (!space_write_block(space, place, at, (const char *)bytes + at, &sum))
            return false;
    place->checksum = sum;
    return true;
}

bool space_read(const struct space *space, const struct msg_copy_place *place, void *bytes) {
    _Atomic uint64_t sum = 0;
    for (uint64_t at = 0; at < place->size; at += SWAP_BLOCK_BYTES)
        if (!space_read_block(space, place, at, (char *)bytes + at, &sum))
            return false;
    errno = EBADMSG;
    return sum == place->checksum;
}
