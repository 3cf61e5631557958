/* cmocka, and what each unit test needs beside it. */
#pragma once

#include "common/base/error.h"
#include "protocol/wire/bounds.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST cmocka_unit_test
#define RUN_TESTS(...)                                                                             \
    int main(void) {                                                                               \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

__attribute__((unused)) static struct error error;

static inline void assert_error_says(const char *text) {
    if (!strstr(error.text, text))
        fail_msg("\"%s\" is not in: %s", text, error.text);
}
