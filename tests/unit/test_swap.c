/* Swap files: their free space, checksums and root. */
#include "daemon/swap/root.h"
#include "daemon/swap/space.h"
#include "unit.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLACES 64

static struct space space;

static int open_space(void **state) {
    space_init(&space, memfd_create("test", 0), true);
    return space.fd < 0;
}

static int close_space(void **state) {
    buffer_release(&space.gaps);
    return close(space.fd);
}

static uint64_t bytes_in_file(void) {
    struct stat file;
    assert_int_equal(fstat(space.fd, &file), 0);
    return (uint64_t)file.st_blocks * 512;
}

static void write_place(struct msg_copy_place *place, char value) {
    char *bytes = memset(malloc(place->size), value, place->size);
    assert_true(space_write(&space, place, bytes));
    free(bytes);
}

static bool is_intact(const struct msg_copy_place *place) {
    char *bytes = malloc(place->size);
    bool is_read = space_read(&space, place, bytes);
    free(bytes);
    return is_read;
}

static void places_never_overlap_and_all_space_comes_back(void **state) {
    struct msg_copy_place places[PLACES] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 5000; step++) {
        struct msg_copy_place *place = &places[rand_r(&seed) % PLACES];
        if (place->size) {
            assert_true(is_intact(place));
            space_give_back(&space, place);
        }
        *place = space_take(&space, 1 + (uint64_t)rand_r(&seed) % (1U << rand_r(&seed) % 16));
        write_place(place, (char)(1 + step % 200));
    }
    assert_true(space.end < PLACES * 32 * KIB);
    for (size_t i = 0; i < PLACES; i++)
        space_give_back(&space, &places[i]);
    assert_int_equal(space.used, 0);
    assert_int_equal(space.end, ROOT_BYTES);
    assert_int_equal(bytes_in_file(), 0);
}

static void what_is_not_claimed_is_freed(void **state) {
    struct msg_copy_place places[4];
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        places[i] = space_take(&space, MIB);
        write_place(&places[i], 1);
    }
    space_init(&space, space.fd, true);
    space_claim(&space, &places[2]);
    space_claim(&space, &places[0]);
    space_claim(&space, &places[2]);
    space_settle(&space);
    assert_int_equal(space.used, 2 * MIB);
    assert_int_equal(bytes_in_file(), 2 * MIB);
    assert_true(is_intact(&places[0]) && is_intact(&places[2]));
    assert_int_equal(space_take(&space, MIB).offset, places[1].offset);
}

static void blocks_that_change_places_are_noticed(void **state) {
    struct msg_copy_place place = space_take(&space, 2 * SWAP_BLOCK_BYTES);
    char *bytes = calloc(2, SWAP_BLOCK_BYTES);
    bytes[0] = 1;
    assert_true(space_write(&space, &place, bytes));
    assert_int_equal(pwrite(space.fd, "", 1, (off_t)place.offset), 1);
    assert_int_equal(pwrite(space.fd, "\1", 1, (off_t)(place.offset + SWAP_BLOCK_BYTES)), 1);
    assert_false(space_read(&space, &place, bytes));
    assert_int_equal(errno, EBADMSG);
    free(bytes);
}

static void write_root(uint64_t format, uint64_t generation) {
    assert_true(root_write(space.fd, &(struct msg_saved_root){
                                         format, generation, &(struct msg_saved_about){.device = 1},
                                         &(struct msg_copy_place){.size = 1}}));
}

static uint64_t generation_on_disk(void) {
    struct kept_message *root;
    assert_int_equal(root_read(space.fd, &root, &error), CLS_OK);
    uint64_t generation = root->message.as.saved_root.generation;
    message_destroy(root);
    return generation;
}

static void the_newest_whole_root_counts(void **state) {
    struct kept_message *root;
    char older[ROOT_BYTES / 2];
    assert_int_equal(root_read(space.fd, &root, &error), CLS_E_NOT_FOUND);
    write_root(SAVED_FORMAT, 1);
    assert_int_equal(pread(space.fd, older, sizeof older, 0), sizeof older);
    write_root(SAVED_FORMAT, 2);
    assert_int_equal(pwrite(space.fd, older, sizeof older, sizeof older), sizeof older);
    assert_int_equal(generation_on_disk(), 2);
    assert_int_equal(pwrite(space.fd, "x", 1, 20), 1);
    assert_int_equal(generation_on_disk(), 1);
    assert_int_equal(pwrite(space.fd, "x", 1, sizeof older + 20), 1);
    assert_int_equal(root_read(space.fd, &root, &error), CLS_E_SYSTEM);
    write_root(SAVED_FORMAT + 1, 3);
    assert_int_equal(root_read(space.fd, &root, &error), CLS_E_UNSUPPORTED);
    assert_error_says("later release");
}

#define WITH_SPACE(test) cmocka_unit_test_setup_teardown(test, open_space, close_space)

RUN_TESTS(WITH_SPACE(places_never_overlap_and_all_space_comes_back),
          WITH_SPACE(what_is_not_claimed_is_freed),
          WITH_SPACE(blocks_that_change_places_are_noticed),
          WITH_SPACE(the_newest_whole_root_counts))
