/* Numbers into elements and back, dtypes, and shapes. */
#include "protocol/array/dtype.h"
#include "protocol/array/number.h"
#include "unit.h"

#include <math.h>

static uint64_t element;

static cls_status store(struct number number, cls_dtype dtype) {
    element = 0;
    return number_store(number, dtype, &element, &error);
}

static struct number natural(uint64_t value) {
    return (struct number){.kind = NUMBER_NATURAL, .natural = value};
}

static void integers_fit_up_to_their_extremes_and_no_further(void **state) {
    const struct {
        cls_dtype dtype;
        int64_t lowest;
        uint64_t highest;
    } types[] = {{CLS_BOOL, 0, 1},
                 {CLS_INT8, INT8_MIN, INT8_MAX},
                 {CLS_INT16, INT16_MIN, INT16_MAX},
                 {CLS_INT32, INT32_MIN, INT32_MAX},
                 {CLS_INT64, INT64_MIN, INT64_MAX},
                 {CLS_UINT8, 0, UINT8_MAX},
                 {CLS_UINT16, 0, UINT16_MAX},
                 {CLS_UINT32, 0, UINT32_MAX},
                 {CLS_UINT64, 0, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        cls_dtype dtype = types[i].dtype;
        assert_int_equal(store(number_from_int(types[i].lowest), dtype), CLS_OK);
        assert_int_equal(number_load(dtype, &element).negative, types[i].lowest);
        assert_int_equal(store(natural(types[i].highest), dtype), CLS_OK);
        assert_int_equal(number_load(dtype, &element).natural, types[i].highest);
        if (dtype != CLS_INT64)
            assert_int_equal(store(number_from_int(types[i].lowest - 1), dtype), CLS_E_TYPE);
        if (dtype != CLS_UINT64)
            assert_int_equal(store(natural(types[i].highest + 1), dtype), CLS_E_TYPE);
    }
}

static void a_real_becomes_an_integer_only_if_it_is_one(void **state) {
    const double refused[] = {1.5, -1e-300, NAN, INFINITY, -INFINITY, 0x1p64, -1};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(store(number_from_real(refused[i]), CLS_UINT64), CLS_E_TYPE);
    assert_true(!store(number_from_real(-128), CLS_INT8) && element == 0x80);
    assert_true(!store(number_from_real(0x1p63), CLS_UINT64) && element == 1UL << 63);
}

static void floats_round_but_never_overflow(void **state) {
    assert_true(!store(number_from_real(0.1), CLS_FLOAT32) && element == 0x3dcccccd);
    assert_true(!store(number_from_real(-INFINITY), CLS_FLOAT32) && element == 0xff800000);
    assert_true(!store(number_from_real(65519.9), CLS_FLOAT16) && element == 0x7bff);
    assert_int_equal(store(number_from_real(65520), CLS_FLOAT16), CLS_E_TYPE);
    assert_int_equal(store(number_from_real(1e39), CLS_FLOAT32), CLS_E_TYPE);
    assert_error_says("1e+39 is out of range for float32");
}

static void every_half_comes_back_and_ties_go_to_even(void **state) {
    assert_true(number_load(CLS_FLOAT16, &(uint16_t){0x3c00}).real == 1);
    assert_true(number_load(CLS_FLOAT16, &(uint16_t){0x8001}).real == -0x1p-24);
    for (uint16_t half = 0; half < 0x7bff; half++) {
        double value = number_load(CLS_FLOAT16, &half).real,
               next = number_load(CLS_FLOAT16, &(uint16_t){half + 1}).real;
        assert_true(!store(number_from_real(-value), CLS_FLOAT16) && element == (half | 0x8000U));
        assert_true(!store(number_from_real((value + next) / 2), CLS_FLOAT16));
        assert_int_equal(element, half + half % 2);
    }
}

static void only_exact_dtype_names_parse(void **state) {
    const char *refused[] = {
        "",         "float",    "Float32",  "record",         "record0",
        "record01", "record-1", "record4x", "record16777216", "record18446744073709551620"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(dtype_parse(refused[i]), 0);
    assert_int_equal(dtype_size(dtype_parse("record16777215")), CLS_MAX_RECORD);
}

static void a_shape_that_overflows_is_refused_even_when_it_is_empty(void **state) {
    struct array_type type;
    const uint64_t shape[] = {1UL << 30, 1UL << 31, 0};
    assert_true(!array_type_init(&type, CLS_INT16, 2, shape, &error) && type.bytes == 1UL << 62);
    assert_int_equal(array_type_check_range(&type, 2, UINT64_MAX - 1, &error), CLS_E_INVALID);
    for (size_t ndim = 2; ndim <= 3; ndim++)
        assert_int_equal(array_type_init(&type, CLS_INT32, ndim, shape, &error), CLS_E_INVALID);
    assert_error_says("int32 [1073741824x2147483648x0] overflows");
}

static void an_opencl_error_has_its_call_name_and_hint(void **state) {
    assert_int_equal(error_from_opencl(&error, "clGetPlatformIDs", -1001), CLS_E_DRIVER);
    assert_error_says("clGetPlatformIDs failed with CL_PLATFORM_NOT_FOUND_KHR (-1001): the driver");
    for (int code = -1; code >= -72; code = code == -19 ? -30 : code - 1) {
        error_from_opencl(&error, "clFinish", code);
        assert_error_says("clFinish failed with CL_");
        assert_true(error.opencl == code && strlen(strstr(error.text, "): ")) > 10);
    }
}

RUN_TESTS(TEST(integers_fit_up_to_their_extremes_and_no_further),
          TEST(a_real_becomes_an_integer_only_if_it_is_one), TEST(floats_round_but_never_overflow),
          TEST(every_half_comes_back_and_ties_go_to_even), TEST(only_exact_dtype_names_parse),
          TEST(a_shape_that_overflows_is_refused_even_when_it_is_empty),
          TEST(an_opencl_error_has_its_call_name_and_hint))
