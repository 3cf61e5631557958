/* NumPy's .npy files: versions 1 to 3, either byte order, and Fortran order. */
#include "npy.h"

#include "common/base/macros.h"
#include "npy_descr.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/asn1.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define MAX_HEADER_BYTES MIB

/* Fills in all of `data` but its bytes. */
static cls_status parse_header(const char *text, struct data *data, struct descr *descr) {
    struct python_text cursor = {text, false};
    uint64_t shape[CLS_MAX_DIMS];
    size_t ndim = SIZE_MAX;
    bool has_order = false;
    for (python_expect(&cursor, "{"); python_more(&cursor, "}");) {
        char key[16];
        python_take_string(&cursor, key, sizeof key);
        python_expect(&cursor, ":");
        const char *start = cursor.at + strspn(cursor.at, " ");
        if (!strcmp(key, "descr") && !descr->dtype) {
            if (descr_take(descr, &cursor))
                return thread_error()->code;
            if (*start == '[' && !cursor.bad &&
                !(data->fields = strndup(start, (size_t)(cursor.at - start))))
                return fail_no_memory();
        } else if (!strcmp(key, "fortran_order")) {
            has_order = (data->column_major = python_consume(&cursor, "True")) ||
                        python_consume(&cursor, "False");
        } else if (!strcmp(key, "shape")) {
            ndim = python_take_shape(&cursor, shape);
        } else {
            cursor.bad = true;
        }
    }
    if (cursor.bad || !descr->dtype || !has_order || ndim == SIZE_MAX)
        return fail(CLS_E_INVALID, "its header is damaged near byte %zu",
                    (size_t)(cursor.at - text));
    return array_type_init(&data->type, descr->dtype, ndim, shape, thread_error());
}

/* Headers are Latin-1 before version 3, and UTF-8 from then on. Windows has no iconv, so this uses
 * OpenSSL's conversion, whose name for Latin-1 is ASC. */
static cls_status parse_latin1_header(char *text, struct data *data, struct descr *descr) {
    ASN1_STRING *converted = NULL;
    if (ASN1_mbstring_copy(&converted, (unsigned char *)text, -1, MBSTRING_ASC, B_ASN1_UTF8STRING) <
        0)
        return fail_no_memory();
    cls_status status = parse_header((const char *)ASN1_STRING_get0_data(converted), data, descr);
    ASN1_STRING_free(converted);
    return status;
}

static bool take(struct npy_input *in, void *bytes, size_t size) {
    if (in->left != NPY_UNKNOWN_SIZE)
        in->left -= size;
    return in->read(in->source, bytes, size) == size;
}

static cls_status read_header(struct npy_input *in, struct data *data, struct descr *descr) {
    unsigned char start[MAGIC_BYTES + 2];
    uint32_t size = 0;
    if (!take(in, start, sizeof start) || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return fail(CLS_E_INVALID, "it is not a .npy file, as numpy.save writes them");
    if (start[MAGIC_BYTES] < 1 || start[MAGIC_BYTES] > 3)
        return fail(CLS_E_UNSUPPORTED, "it has format version %d, and 1 to 3 are known",
                    start[MAGIC_BYTES]);
    bool whole = take(in, &size, start[MAGIC_BYTES] == 1 ? 2 : 4);
    if (size > MAX_HEADER_BYTES)
        return fail(CLS_E_LIMIT, "its header claims %" PRIu32 " bytes, and the limit is 1 MiB",
                    size);
    char *text = calloc((size_t)size + 1, 1);
    cls_status status;
    if (!text)
        status = fail_no_memory();
    else if (!whole || !take(in, text, size))
        status = fail(CLS_E_INVALID, "it is truncated inside its header");
    else if (start[MAGIC_BYTES] < 3)
        status = parse_latin1_header(text, data, descr);
    else
        status = parse_header(text, data, descr);
    free(text);
    return status;
}

static cls_status refuse_length(const struct data *data, uint64_t present) {
    return fail(CLS_E_INVALID, "%s: %s needs %" PRIu64 " bytes of data, and it has %" PRIu64,
                present < data->type.bytes ? "it is truncated"
                                           : "it has more than one array, or is damaged",
                array_type_name(&data->type).text, data->type.bytes, present);
}

static cls_status read_elements(struct npy_input *in, struct data *data) {
    if (in->left != NPY_UNKNOWN_SIZE && in->left != data->type.bytes)
        return refuse_length(data, in->left);
    if (!(data->bytes = malloc(data->type.bytes + 1)))
        return fail(CLS_E_MEMORY, "not enough memory here for %s",
                    array_type_name(&data->type).text);
    size_t got = in->read(in->source, data->bytes, data->type.bytes + 1);
    return got == data->type.bytes ? CLS_OK : refuse_length(data, got);
}

cls_status npy_read_from(struct npy_input in, struct data *data) {
    struct descr descr = {0};
    cls_status status = read_header(&in, data, &descr);
    if (!status && !(status = read_elements(&in, data)))
        descr_swap(&descr, data);
    descr_release(&descr);
    return status;
}

static size_t read_file(void *file, void *bytes, size_t size) {
    return fread(bytes, 1, size, file);
}

cls_status npy_read(FILE *in, const char *path, cls_dtype unused, struct data *data) {
    struct stat file;
    bool has_size = !fstat(fileno(in), &file) && S_ISREG(file.st_mode);
    return npy_read_from(
        (struct npy_input){read_file, in, has_size ? (uint64_t)file.st_size : NPY_UNKNOWN_SIZE},
        data);
}

/* Swaps the fields that a record's descr calls big-endian. */
static cls_status swap_fields(const struct data *data) {
    struct descr descr = {0};
    struct python_text text = {data->fields};
    cls_status status = descr_take(&descr, &text);
    if (!status && (text.bad || descr.dtype != data->type.dtype))
        status = fail(CLS_E_INVALID, "its fields do not describe its records");
    if (!status)
        descr_swap(&descr, (struct data *)data);
    descr_release(&descr);
    return status;
}

static cls_status write_header(FILE *out, const struct data *data) {
    const struct array_type *type = &data->type;
    struct buffer header = {0};
    size_t item = dtype_size(type->dtype);
    char kind = dtype_kind(type->dtype);
    if (data->fields)
        buffer_printf(&header, "{'descr': %s", data->fields);
    else
        buffer_printf(&header, "{'descr': '%c%c%zu'", item == 1 || kind == 'V' ? '|' : '<', kind,
                      item);
    buffer_printf(&header, ", 'fortran_order': False, 'shape': (");
    for (size_t i = 0; i < type->ndim; i++)
        buffer_printf(&header, "%s%" PRIu64, i ? ", " : "", type->shape[i]);
    buffer_printf(&header, "%s), }", type->ndim == 1 ? "," : "");
    /* Version 3 has room for many fields, and takes their names as UTF-8. */
    unsigned char version[2] = {data->fields ? 3 : 1, 0};
    size_t length_bytes = data->fields ? 4 : 2,
           used = MAGIC_BYTES + 2 + length_bytes + header.size + 1;
    buffer_printf(&header, "%*s\n", (int)((64 - used % 64) % 64), "");
    uint32_t length = (uint32_t)header.size;
    if (!header.failed) {
        fwrite(MAGIC, MAGIC_BYTES, 1, out);
        fwrite(version, sizeof version, 1, out);
        fwrite(&length, length_bytes, 1, out);
        fwrite(header.data, 1, header.size, out);
    }
    cls_status status = header.failed ? fail_no_memory() : CLS_OK;
    buffer_release(&header);
    return status;
}

cls_status npy_write(FILE *out, const char *path, const struct data *data) {
    if (write_header(out, data) || (data->fields && swap_fields(data)))
        return thread_error()->code;
    fwrite(data->bytes, 1, data->type.bytes, out);
    /* The same swap gives the caller its elements back. */
    return data->fields ? swap_fields(data) : CLS_OK;
}
