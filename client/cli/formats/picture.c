/* PNG files, as arrays of [height, width] or [height, width, channels]. Samples are taken as they
 * are stored, with no gamma or colour profile applied. */
#include "picture.h"

#include "common/base/macros.h"
#include "data.h"

#include <math.h>
#include <png.h>
#include <string.h>

#define MAX_SIDE 1000000
#define MAX_PICTURE_BYTES (16384 * (uint64_t)MIB)
#define SIGNATURE_BYTES 8

static void on_error(png_structp png, const char *text) {
    (void)fail(CLS_E_INVALID, "%s", text);
    png_longjmp(png, 1);
}

/* These are about profiles and other chunks that are not used. */
static void on_warning(png_structp png, const char *text) {}

static cls_status read_pixels(png_structp png, png_infop info, struct data *data) {
    png_set_sig_bytes(png, SIGNATURE_BYTES);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    uint64_t shape[] = {png_get_image_height(png, info), png_get_image_width(png, info), 0};
    if (shape[0] > MAX_SIDE || shape[1] > MAX_SIDE)
        return fail(CLS_E_LIMIT, "a picture may have at most %d pixels a side", MAX_SIDE);
    png_set_expand(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    shape[2] = png_get_channels(png, info);
    size_t row_bytes = png_get_rowbytes(png, info);
    if (shape[0] * row_bytes > MAX_PICTURE_BYTES)
        return fail(CLS_E_LIMIT, "a picture's pixels may take at most 16 GiB");
    if (data_init(data, png_get_bit_depth(png, info) == 16 ? CLS_UINT16 : CLS_UINT8,
                  shape[2] > 1 ? 3 : 2, shape))
        return thread_error()->code;
    data->is_picture = true;
    for (uint64_t row = 0; row < shape[0] * (uint64_t)passes; row++)
        png_read_row(png, (png_bytep)data->bytes + row % shape[0] * row_bytes, NULL);
    png_read_end(png, NULL);
    return CLS_OK;
}

static cls_status try_to_read(png_structp png, png_infop info, FILE *in, struct data *data) {
    if (setjmp(png_jmpbuf(png)))
        return feof(in) ? fail(CLS_E_INVALID, "it is truncated")
                        : error_prefix(thread_error(), "it is damaged");
    png_init_io(png, in);
    return read_pixels(png, info, data);
}

cls_status picture_read(FILE *in, const char *path, cls_dtype unused, struct data *data) {
    png_byte signature[SIGNATURE_BYTES] = {0};
    if (fread(signature, 1, sizeof signature, in) < sizeof signature ||
        png_sig_cmp(signature, 0, sizeof signature))
        return fail(CLS_E_INVALID,
                    "it is not a PNG file, whatever its name says; convert it to PNG");
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    cls_status status = info ? try_to_read(png, info, in, data) : fail_no_memory();
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

cls_status picture_make_rgba(struct data *data) {
    size_t channels = data->type.ndim == 3 ? data->type.shape[2] : 1,
           size = dtype_size(data->type.dtype);
    struct data result;
    if (channels == 4)
        return CLS_OK;
    if (data_init(&result, data->type.dtype, 3,
                  (uint64_t[]){data->type.shape[0], data->type.shape[1], 4}))
        return thread_error()->code;
    memset(result.bytes, 0xff, result.type.bytes); /* opaque */
    for (uint64_t i = 0; i < result.type.count / 4; i++) {
        for (size_t to = 0; to < (channels == 2 ? 4 : 3); to++) {
            size_t from = channels == 3 ? to : to == 3;
            memcpy(result.bytes + (i * 4 + to) * size, data->bytes + (i * channels + from) * size,
                   size);
        }
    }
    data_release(data);
    *data = result;
    data->is_picture = true;
    return CLS_OK;
}

static double value_at(const struct data *data, uint64_t i) {
    cls_dtype dtype = data->type.dtype;
    return number_to_real(number_load(dtype, data->bytes + i * dtype_size(dtype)));
}

/* Other dtypes have no white of their own, so their values decide, and the user is told. */
static cls_status make_samples(const char *path, const struct data *data, struct data *samples) {
    double low = INFINITY, high = -INFINITY, black = 0, white;
    for (uint64_t i = 0; i < data->type.count; i++) {
        double value = value_at(data, i);
        if (!isfinite(value))
            return fail(CLS_E_TYPE, "element %s is %g, which is no colour; use .npy",
                        data_position(data, i).text, value);
        low = LESSER(low, value);
        high = GREATER(high, value);
    }
    bool is_whole = strchr("iu", dtype_kind(data->type.dtype));
    if (low < 0 || high > (is_whole ? UINT16_MAX : UINT8_MAX + 0.5)) {
        black = LESSER(low, 0);
        white = GREATER(high, 0);
    } else if (!is_whole && high <= 1 + 1e-3) {
        white = 1;
    } else {
        white = high <= UINT8_MAX + 0.5 ? UINT8_MAX : UINT16_MAX;
    }
    cls_dtype dtype = black == 0 && white == UINT16_MAX ? CLS_UINT16 : CLS_UINT8;
    if (data->type.dtype != CLS_BOOL)
        cli_note("%s: the %s values run from %g to %g; %g is black and %g is white", path,
                 dtype_name(data->type.dtype).text, low, high, black, white);
    cls_status status = data_init(samples, dtype, data->type.ndim, data->type.shape);
    for (uint64_t i = 0; !status && i < data->type.count; i++) {
        double share = LESSER((value_at(data, i) / 2 - black / 2) / (white / 2 - black / 2), 1);
        long sample = lround(share * (dtype == CLS_UINT16 ? UINT16_MAX : UINT8_MAX));
        status = number_store(number_from_int(sample), dtype,
                              samples->bytes + i * dtype_size(dtype), thread_error());
    }
    return status;
}

static void write_pixels(png_structp png, png_infop info, const struct data *data) {
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                  PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    const struct array_type *type = &data->type;
    png_set_IHDR(png, info, (png_uint_32)type->shape[1], (png_uint_32)type->shape[0],
                 8 * (int)dtype_size(type->dtype),
                 colours[type->ndim == 3 ? type->shape[2] - 1 : 0], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    png_set_swap(png);
    for (uint64_t row = 0; row < type->shape[0]; row++)
        png_write_row(png, (png_bytep)data->bytes + row * (type->bytes / type->shape[0]));
    png_write_end(png, NULL);
}

static cls_status try_to_write(png_structp png, png_infop info, FILE *out,
                               const struct data *data) {
    if (setjmp(png_jmpbuf(png)))
        return CLS_E_INVALID;
    png_init_io(png, out);
    write_pixels(png, info, data);
    return CLS_OK;
}

cls_status picture_write(FILE *out, const char *path, const struct data *data) {
    const struct array_type *type = &data->type;
    bool has_picture_axes = type->ndim == 2 || (type->ndim == 3 && type->shape[2] <= 4);
    bool is_real = !strchr("cV", dtype_kind(type->dtype));
    if (!type->count || !has_picture_axes || !is_real ||
        GREATER(type->shape[0], type->shape[1]) > MAX_SIDE)
        return fail(CLS_E_TYPE,
                    "a picture is HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS real numbers, with up to 4 "
                    "channels and %d pixels a side, not %s",
                    MAX_SIDE, array_type_name(type).text);
    struct data samples = {0};
    bool is_ready = type->dtype == CLS_UINT8 || type->dtype == CLS_UINT16;
    cls_status status = is_ready ? CLS_OK : make_samples(path, data, &samples);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (!status)
        status = info ? try_to_write(png, info, out, is_ready ? data : &samples) : fail_no_memory();
    png_destroy_write_struct(&png, &info);
    data_release(&samples);
    return status;
}
