/* What the library's tests share: a session, one program, and assertions that show cls_error(). */
#pragma once

#include <clserve.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MIB ((size_t)1 << 20)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Words in one transfer: inside a frame, pushed or in slots, and past every window and ring. */
#define SMALL ((size_t)100)
#define MEDIUM ((size_t)300001)
#define LARGE (18 * MIB + 3)

/* These live from before a group's first test until after its last. */
extern cls_session *session;
extern cls_program *program;

#define OK(call) check_status(__FILE__, __LINE__, (call), CLS_OK, (const char *[]){NULL})
/* The call must fail with this code, and its message must contain each of the texts. */
#define FAILS(call, code, ...)                                                                     \
    check_status(__FILE__, __LINE__, (call), (code), (const char *[]){__VA_ARGS__, NULL})
void check_status(const char *file, int line, cls_status got, cls_status wanted,
                  const char *const *texts);

/* Runs the tests whose names match argv[1], or all. A descriptor that is left open fails. */
#define RUN_TESTS(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        size_t descriptors = descriptors_at_rest();                                                \
        cmocka_set_test_filter(argc > 1 ? argv[1] : "*");                                          \
        return cmocka_run_group_tests(tests, open_session, close_session) ||                       \
               has_leaked(descriptors);                                                            \
    }
#define TEST(name) cmocka_unit_test_teardown(name, forget_failures)
int open_session(void **state);
int close_session(void **state);
int forget_failures(void **state);
size_t count_descriptors(void);
/* An ssh login stays open, as does some of what a system opens for a first connection, so one is
 * made before the count. */
size_t descriptors_at_rest(void);
bool has_leaked(size_t descriptors);

/* Builds the one source that all tests use, since a build takes a second on PoCL. */
cls_status build_kernels(cls_session *owner, cls_program **built);
cls_kernel *kernel_named(cls_program *from, const char *name);
/* `count` work-items in groups of one: PoCL compiles a kernel again for each local size. */
cls_range singly(size_t count);
/* Turns of the kernel `spin` that keep this session's device busy for some 15 seconds. */
uint64_t endless_turns(cls_session *owner);

/* The next number of a seeded sequence. */
uint32_t next_random(uint64_t *state);
/* The caller frees these. Seed 0 gives zeros. */
uint32_t *make_words(size_t count, uint64_t seed);
cls_view words_view(const uint32_t *words, size_t count);
/* A uint32 array in the shared session, which holds make_words(count, seed). */
cls_array *make_array(size_t count, uint64_t seed);
#define HOLDS(array, words) check_holds(__FILE__, __LINE__, (array), (words))
void check_holds(const char *file, int line, cls_array *array, const uint32_t *words);

cls_queue *make_queue(uint64_t flags);
/* ORDER(queue, events...) */
#define ORDER(on, ...)                                                                             \
    CLS_OPTIONS(cls_order, .queue = (on), .after = (cls_event *[]){__VA_ARGS__},                   \
                .after_count = LENGTH(((cls_event *[]){__VA_ARGS__})))
#define ON(on) CLS_OPTIONS(cls_order, .queue = (on))
