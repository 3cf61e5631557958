/* Which lines of PTX declare a program's own variables. */
#include "daemon/worker/requests/variables.h"
#include "unit.h"

#include <stdio.h>

/* What driver 580 writes for tables, printf, sin and samplers. */
#define WITHOUT                                                                                    \
    ".const .align 4 .b8 table[8] = {1, 0, 0, 0, 2, 0, 0, 0};\n"                                   \
    ".global .align 1 .b8 _$_str$1[3] = {110, 111};\n"                                             \
    ".global .align 4 .b8 __cudart_i2opi_f[24] = {65, 144};\n"                                     \
    ".global .samplerref nearest = { filter_mode = nearest };\n"                                   \
    ".entry k(\n\t.param .u64 .ptr .global .align 4 k_param_0\n)\n"                                \
    "{\n\tld.global.u32 \t%r1, [%rd1];\n}\n"

static bool has_variables_with(const char *line) {
    char ptx[1024];
    snprintf(ptx, sizeof ptx, "%s%s", WITHOUT, line);
    return ptx_has_variables(ptx);
}

static void constants_strings_and_parameters_are_none(void **state) {
    assert_false(has_variables_with(""));
    assert_false(has_variables_with(".global"));
}

static void globals_and_statics_are(void **state) {
    assert_true(has_variables_with(".global .align 4 .u32 g;\n"));
    assert_true(has_variables_with(".global .align 4 .u32 k_$_g;\n"));
    assert_true(has_variables_with(".visible .global .align 4 .b8 __g[8] = {1};"));
}

RUN_TESTS(TEST(constants_strings_and_parameters_are_none), TEST(globals_and_statics_are))
