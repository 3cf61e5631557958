/* Chooses a file's format by its name, or a stream's by its first bytes, and writes files whole or
 * not at all. */
#include "files.h"

#include "common/base/macros.h"
#include "common/os/path.h"
#include "data.h"
#include "jpeg.h"
#include "literal.h"
#include "npy.h"
#include "npz.h"
#include "picture.h"
#include "table.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct format {
    const char *extension;
    const char *signature; /* its first bytes; NULL for text */
    cls_status (*read)(FILE *in, const char *path, cls_dtype dtype, struct data *data);
    cls_status (*write)(FILE *out, const char *path, const struct data *data);
} formats[] = {
    {".npy", "\x93NUMPY", npy_read, npy_write},       {".npz", "PK\x03\x04", npz_read, NULL},
    {".png", "\x89PNG", picture_read, picture_write}, {".jpg", "\xff\xd8\xff", jpeg_read, NULL},
    {".jpeg", "\xff\xd8\xff", jpeg_read, NULL},       {".csv", NULL, table_read, table_write},
    {".tsv", NULL, table_read, table_write},          {".txt", NULL, table_read, table_write},
    {".dat", NULL, table_read, table_write},
};

static const struct {
    const char *extensions, *advice;
} conversions[] = {
    {".xlsx.xls.ods.numbers.", "save the sheet as CSV"},
    {".mat.", "convert it with numpy.save(\"a.npy\", scipy.io.loadmat(FILE)[NAME])"},
    {".h5.hdf5.hdf.nc.", "convert it with numpy.save(\"a.npy\", h5py.File(FILE)[NAME])"},
    {".parquet.feather.json.pkl.", "read it with pandas, then numpy.save(\"a.npy\", frame)"},
    {".tif.tiff.bmp.gif.webp.heic.pgm.ppm.", "convert it with `magick FILE a.png`"},
    {".gz.bz2.xz.zst.", "unpack it, or pipe it in, as in `zcat FILE | clserve op sum -`"},
    {".pt.pth.", "convert it with numpy.save(\"a.npy\", torch.load(FILE).numpy())"},
    {".wav.", "convert it with numpy.save(\"a.npy\", scipy.io.wavfile.read(FILE)[1])"},
    {".bin.raw.", "convert it with numpy.save(\"a.npy\", numpy.fromfile(FILE, DTYPE))"},
};

static cls_status refuse_format(const char *path) {
    const char *dot = strrchr(path, '.');
    const char *advice = "load it in Python and write it with numpy.save, or pipe text in as -";
    char key[16];
    snprintf(key, sizeof key, "%s.", dot ? dot : "?");
    for (size_t i = 0; i < COUNT_OF(conversions); i++)
        if (dot && strcasestr(conversions[i].extensions, key))
            advice = conversions[i].advice;
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buffer_printf(&known, " %s", formats[i].extension);
    (void)fail(CLS_E_UNSUPPORTED, "%s: the name must end in one of:%s; %s", path,
               buffer_text(&known), advice);
    buffer_release(&known);
    return CLS_E_UNSUPPORTED;
}

static const struct format *format_by_name(const char *path) {
    const char *extension = npz_member(path) ? ".npz" : strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(formats); i++)
        if (!strcasecmp(extension, formats[i].extension))
            return &formats[i];
    return NULL;
}

static const struct format *format_by_signature(FILE *in) {
    char start[8] = {0};
    (void)!fread(start, 1, sizeof start - 1, in);
    fseek(in, 0, SEEK_SET);
    const struct format *format = formats;
    while (format->signature && strncmp(start, format->signature, strlen(format->signature)) != 0)
        format++;
    return format;
}

bool file_is_standard(const char *path) {
    return !strcmp(path, "-");
}

bool file_is_archive(const char *path) {
    const struct format *format = format_by_name(path);
    return format && format->read == npz_read;
}

/* Opening /dev/stdin anew fails for a socket, and for another user's pipe, as under sudo. */
static bool is_stdin(const char *path) {
    return file_is_standard(path) || !strcmp(path, "/dev/stdin");
}

static bool is_stream(const char *path) {
    return is_stdin(path) || path_is_pipe(path);
}

bool file_is_named(const char *text) {
    return format_by_name(text) || is_stream(text);
}

/* The readers look at the first bytes and at the size, which a pipe does not allow. */
static FILE *copy_stream(const char *path) {
    FILE *in = is_stdin(path) ? stdin : fopen(path, "rbe");
    FILE *copy = in ? path_open_scratch() : NULL;
    char block[BUFSIZ];
    while (copy && !feof(in) && !ferror(in))
        fwrite(block, 1, fread(block, 1, sizeof block, in), copy);
    if (copy && (ferror(in) || ferror(copy) || fseek(copy, 0, SEEK_SET))) {
        fclose(copy);
        copy = NULL;
    }
    if (in && in != stdin)
        fclose(in);
    return copy;
}

cls_status file_open(const char *path, FILE **in) {
    static bool has_read_stdin;
    *in = NULL;
    if (is_stdin(path) && has_read_stdin)
        return fail(CLS_E_INVALID, "only one input can be -, the standard input");
    has_read_stdin |= is_stdin(path);
    *in = is_stream(path) ? copy_stream(path) : fopen(path, "rbe");
    return *in ? CLS_OK : fail(CLS_E_SYSTEM, "cannot read %s: %s", path, strerror(errno));
}

cls_status file_read(const char *path, cls_dtype dtype, struct data *data) {
    const struct format *format = format_by_name(path);
    *data = (struct data){0};
    if (!format && !is_stream(path))
        return refuse_format(path);
    char file[PATH_MAX];
    npz_archive_path(path, file);
    FILE *in;
    if (file_open(file, &in))
        return thread_error()->code;
    const char *name = file_is_standard(path) ? "standard input" : path;
    cls_status status = (format ? format : format_by_signature(in))->read(in, name, dtype, data);
    if (ferror(in))
        status = fail(CLS_E_SYSTEM, "%s", strerror(errno));
    fclose(in);
    return status ? error_prefix(thread_error(), "%s", name) : CLS_OK;
}

static cls_status refuse_write(const char *path) {
    return fail(CLS_E_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

cls_status file_check_format(const char *path) {
    const struct format *format = format_by_name(path);
    if (!format)
        return file_is_standard(path) ? CLS_OK : refuse_format(path);
    if (format->read == jpeg_read)
        return fail(CLS_E_UNSUPPORTED, "cannot write %s: JPEG would change the values; use .png",
                    path);
    return CLS_OK;
}

cls_status file_check_writable(const char *path) {
    cls_status status = file_check_format(path);
    return status || file_is_standard(path) ? status : file_check_replaceable(path);
}

cls_status file_check_replaceable(const char *name) {
    char path[PATH_MAX];
    npz_archive_path(name, path);
    if (path_exists(path) && !path_is_plain_file(path))
        return fail(CLS_E_INVALID, "cannot write %s: it is not a plain file", path);
    return path_is_replaceable(path) ? CLS_OK : refuse_write(path);
}

/* The path that writing would replace, whether or not it exists yet. */
static void resolve(const char *name, char place[2 * PATH_MAX]) {
    char path[PATH_MAX], folder[PATH_MAX], real[PATH_MAX];
    npz_archive_path(name, path);
    path_folder(path, folder, sizeof folder);
    if (realpath(path, place))
        return;
    if (realpath(folder, real))
        snprintf(place, 2 * PATH_MAX, "%s/%s", real, path_name(path));
    else
        snprintf(place, 2 * PATH_MAX, "%s", path);
}

static const char *member_or_nothing(const char *path) {
    return npz_member(path) ? npz_member(path) : "";
}

bool file_is_same_place(const char *path, const char *other) {
    char first[2 * PATH_MAX], second[2 * PATH_MAX];
    resolve(path, first);
    resolve(other, second);
    return path_names_match(first, second) &&
           !strcmp(member_or_nothing(path), member_or_nothing(other));
}

static cls_status write_data(FILE *out, const char *path, const void *data) {
    if (format_by_name(path)->write(out, path, data))
        return error_prefix(thread_error(), "cannot write %s", path);
    return CLS_OK;
}

cls_status file_write(const char *path, const struct data *data) {
    if (file_check_writable(path))
        return thread_error()->code;
    if (file_is_archive(path))
        return npz_write(path, data);
    if (!file_is_standard(path))
        return file_replace(path, write_data, data);
    if (!isatty(STDOUT_FILENO))
        return npy_write(stdout, path, data);
    literal_print(stdout, data);
    return CLS_OK;
}

static bool archive_holds_other(const char *path, const struct data *data) {
    struct data old;
    cls_status status = file_read(path, 0, &old);
    bool is_same = !status && old.bytes && array_type_equal(&old.type, &data->type) &&
                   !old.column_major && !memcmp(old.bytes, data->bytes, old.type.bytes);
    data_release(&old);
    return !is_same && status != CLS_E_NOT_FOUND;
}

static bool have_same_bytes(FILE *one, FILE *other) {
    char first[BUFSIZ], second[BUFSIZ];
    for (size_t size = 1; size;) {
        size = fread(first, 1, sizeof first, one);
        if (fread(second, 1, sizeof second, other) != size || memcmp(first, second, size) != 0)
            return false;
    }
    return !ferror(one) && !ferror(other);
}

bool file_holds_other(const char *path, const struct data *data) {
    char file[PATH_MAX];
    npz_archive_path(path, file);
    if (!path_exists(file) || file_check_format(path))
        return false;
    if (file_is_archive(path))
        return archive_holds_other(path, data);
    FILE *out = path_open_scratch(), *old = fopen(file, "rbe");
    bool fits_format = !out || !write_data(out, path, data);
    bool is_same = out && old && !fseek(out, 0, SEEK_SET) && have_same_bytes(out, old);
    if (out)
        fclose(out);
    if (old)
        fclose(old);
    return fits_format && !is_same;
}

cls_status file_replace(const char *path,
                        cls_status (*write)(FILE *out, const char *path, const void *argument),
                        const void *argument) {
    if (file_check_replaceable(path))
        return thread_error()->code;
    /* An existing file keeps its permissions, and a link to it stays a link. */
    char real[PATH_MAX], temporary[PATH_MAX + 16];
    const char *target = realpath(path, real) ? real : path;
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", target);
    FILE *out = path_create_unique(temporary);
    if (!out)
        return refuse_write(path);
    cls_status status = write(out, path, argument);
    if (status)
        fclose(out);
    else if (!path_replace(target, out, temporary))
        status = refuse_write(path);
    if (status)
        path_remove(temporary);
    return status;
}
