/* Reads JPEG files through libjpeg, as grey or RGB. Pixels are taken as they are stored, with no
 * rotation or colour profile applied. */
#include "jpeg.h"

#include "data.h"

#include <jpeglib.h>
#include <setjmp.h>

struct reader {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf on_error;
};

static void on_error(j_common_ptr jpeg) {
    char text[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, text);
    (void)fail(CLS_E_INVALID, "it is damaged, or no JPEG file: %s", text);
    longjmp(((struct reader *)jpeg)->on_error, 1);
}

/* After a warning, libjpeg would make up the pixels that it could not read. */
static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0)
        on_error(jpeg);
}

static cls_status read_pixels(struct jpeg_decompress_struct *jpeg, struct data *data) {
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space != JCS_RGB && jpeg->out_color_space != JCS_GRAYSCALE)
        return fail(CLS_E_UNSUPPORTED,
                    "it is neither grey nor RGB; convert it with `magick FILE -colorspace sRGB "
                    "a.png`");
    jpeg_start_decompress(jpeg);
    uint64_t shape[] = {jpeg->output_height, jpeg->output_width, (uint64_t)jpeg->output_components};
    if (data_init(data, CLS_UINT8, shape[2] > 1 ? 3 : 2, shape))
        return thread_error()->code;
    data->is_picture = true;
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = (JSAMPROW)data->bytes + jpeg->output_scanline * shape[1] * shape[2];
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_decompress(jpeg);
    return CLS_OK;
}

static cls_status try_to_read(struct reader *reader, FILE *in, struct data *data) {
    if (setjmp(reader->on_error))
        return CLS_E_INVALID;
    jpeg_create_decompress(&reader->jpeg);
    jpeg_stdio_src(&reader->jpeg, in);
    return read_pixels(&reader->jpeg, data);
}

cls_status jpeg_read(FILE *in, const char *path, cls_dtype unused, struct data *data) {
    struct reader reader = {0};
    reader.jpeg.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = on_error;
    reader.errors.emit_message = on_message;
    cls_status status = try_to_read(&reader, in, data);
    jpeg_destroy_decompress(&reader.jpeg);
    return status;
}
