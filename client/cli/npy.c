/* NumPy's .npy files: versions 1 to 3, either byte order, and Fortran order. */
#include "data.h"
#include "protocol/bounds.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define MAX_HEADER_BYTES MIB
#define MAX_FIELD_DEPTH 16

/* The header is a Python dict. A fault sets `bad`, after which nothing matches. */
struct cursor {
    const char *at;
    bool bad;
};

static bool consume(struct cursor *cursor, const char *word) {
    cursor->at += strspn(cursor->at, " \t\r\n");
    bool found = !cursor->bad && !strncmp(cursor->at, word, strlen(word));
    cursor->at += found ? strlen(word) : 0;
    return found;
}

static void expect(struct cursor *cursor, const char *word) {
    cursor->bad |= !consume(cursor, word);
}

/* Whether another item comes before `close`. */
static bool more(struct cursor *cursor, const char *close) {
    consume(cursor, ",");
    return !consume(cursor, close) && !cursor->bad;
}

/* Keeps as much of the string as fits. */
static void take_string(struct cursor *cursor, char *out, size_t room) {
    consume(cursor, "u");
    const char *quote = consume(cursor, "'") ? "'" : consume(cursor, "\"") ? "\"" : NULL;
    size_t size = 0;
    for (; quote && *cursor->at && *cursor->at != *quote; cursor->at++) {
        cursor->at += *cursor->at == '\\' && cursor->at[1];
        if (size + 1 < room)
            out[size++] = *cursor->at;
    }
    out[size] = '\0';
    expect(cursor, quote ? quote : "'");
}

/* Returns how many numbers the tuple has, and keeps the first CLS_MAX_DIMS. */
static size_t take_shape(struct cursor *cursor, uint64_t *shape) {
    size_t ndim = 0;
    for (expect(cursor, "("); more(cursor, ")"); ndim++) {
        char *end;
        cursor->bad |= *cursor->at < '0' || *cursor->at > '9';
        shape[LESSER(ndim, CLS_MAX_DIMS - 1)] = strtoull(cursor->at, &end, 10);
        cursor->at = end + (*end == 'L'); /* Python 2's long */
    }
    return ndim;
}

/* "<f4". Sets `swapped` for big-endian, and returns 0 for what is no plain number or record. */
static cls_dtype parse_code(const char *code, bool *swapped) {
    *swapped = *code == '>';
    code += *code && strchr("<>|=", *code);
    char *end;
    unsigned long size = *code ? strtoul(code + 1, &end, 10) : 0;
    if (!size || *end)
        return 0;
    if (*code == 'V')
        return size <= CLS_MAX_RECORD ? CLS_RECORD(size) : 0;
    for (cls_dtype dtype = CLS_BOOL; dtype < CLS_RAW; dtype++)
        if (dtype_kind(dtype) == *code && dtype_size(dtype) == size)
            return dtype;
    return 0;
}

static cls_status take_dtype(struct cursor *cursor, int depth, cls_dtype *dtype, bool *swapped);

/* A list of (name, dtype) or (name, dtype, shape), in which padding is a field too. */
static cls_status take_fields(struct cursor *cursor, int depth, cls_dtype *dtype) {
    uint64_t total = 0;
    cursor->bad |= depth > MAX_FIELD_DEPTH;
    while (more(cursor, "]")) {
        char name[64];
        cls_dtype field = 0;
        bool swapped = false;
        uint64_t shape[CLS_MAX_DIMS];
        struct array_type type;
        expect(cursor, "(");
        take_string(cursor, name, sizeof name);
        expect(cursor, ",");
        if (take_dtype(cursor, depth + 1, &field, &swapped))
            return thread_error()->code;
        size_t ndim = consume(cursor, ",") ? take_shape(cursor, shape) : 0;
        expect(cursor, ")");
        if (cursor->bad)
            break;
        if (swapped)
            return fail(CLS_E_UNSUPPORTED,
                        "the record's field \"%s\" is big-endian; save it little-endian", name);
        if (array_type_init(&type, field, ndim, shape, thread_error()))
            return thread_error()->code;
        total = LESSER(total + type.bytes, CLS_MAX_RECORD + 1);
    }
    *dtype = CLS_RECORD(total);
    if (cursor->bad || (total && total <= CLS_MAX_RECORD))
        return CLS_OK;
    return fail(CLS_E_LIMIT, "a record must have 1 to %d bytes", CLS_MAX_RECORD);
}

static cls_status take_dtype(struct cursor *cursor, int depth, cls_dtype *dtype, bool *swapped) {
    if (consume(cursor, "["))
        return take_fields(cursor, depth, dtype);
    char code[32];
    take_string(cursor, code, sizeof code);
    if ((*dtype = parse_code(code, swapped)) || cursor->bad)
        return CLS_OK;
    return fail(
        CLS_E_UNSUPPORTED,
        "its dtype '%s' is not one that a device has; save bools, integers, floats up to 64 "
        "bits, complex numbers, or records of those%s",
        code, strchr(code, 'O') ? ". If its rows differ in length, " RAGGED_ADVICE : "");
}

/* Fills in all of `data` but its bytes. */
static cls_status parse_header(const char *text, struct data *data, bool *swapped) {
    struct cursor cursor = {text, false};
    cls_dtype dtype = 0;
    uint64_t shape[CLS_MAX_DIMS];
    size_t ndim = SIZE_MAX;
    bool has_order = false;
    for (expect(&cursor, "{"); more(&cursor, "}");) {
        char key[16];
        take_string(&cursor, key, sizeof key);
        expect(&cursor, ":");
        const char *start = cursor.at + strspn(cursor.at, " ");
        if (!strcmp(key, "descr") && !dtype) {
            if (take_dtype(&cursor, 0, &dtype, swapped))
                return thread_error()->code;
            if (*start == '[' && !cursor.bad &&
                !(data->fields = strndup(start, (size_t)(cursor.at - start))))
                return fail_no_memory();
        } else if (!strcmp(key, "fortran_order")) {
            has_order =
                (data->column_major = consume(&cursor, "True")) || consume(&cursor, "False");
        } else if (!strcmp(key, "shape")) {
            ndim = take_shape(&cursor, shape);
        } else {
            cursor.bad = true;
        }
    }
    if (cursor.bad || !dtype || !has_order || ndim == SIZE_MAX)
        return fail(CLS_E_INVALID, "its header is damaged near byte %zu",
                    (size_t)(cursor.at - text));
    return array_type_init(&data->type, dtype, ndim, shape, thread_error());
}

static cls_status read_header(FILE *in, struct data *data, bool *swapped) {
    unsigned char start[MAGIC_BYTES + 2];
    uint32_t size = 0;
    if (fread(start, sizeof start, 1, in) != 1 || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return fail(CLS_E_INVALID, "it is not a .npy file, as numpy.save writes them");
    if (start[MAGIC_BYTES] < 1 || start[MAGIC_BYTES] > 3)
        return fail(CLS_E_UNSUPPORTED, "it has format version %d, and 1 to 3 are known",
                    start[MAGIC_BYTES]);
    bool whole = fread(&size, start[MAGIC_BYTES] == 1 ? 2 : 4, 1, in) == 1;
    if (size > MAX_HEADER_BYTES)
        return fail(CLS_E_LIMIT, "its header claims %" PRIu32 " bytes, and the limit is 1 MiB",
                    size);
    char *text = calloc((size_t)size + 1, 1);
    cls_status status = !text ? fail_no_memory()
                        : !whole || fread(text, 1, size, in) != size
                            ? fail(CLS_E_INVALID, "it is truncated inside its header")
                            : parse_header(text, data, swapped);
    free(text);
    return status;
}

static void swap_bytes(struct data *data) {
    size_t size = dtype_size(dtype_component(data->type.dtype));
    for (char *item = data->bytes; item < data->bytes + data->type.bytes; item += size) {
        for (size_t i = 0; i < size / 2; i++) {
            char byte = item[i];
            item[i] = item[size - 1 - i];
            item[size - 1 - i] = byte;
        }
    }
}

static cls_status refuse_length(const struct data *data, uint64_t present) {
    return fail(CLS_E_INVALID, "%s: %s needs %" PRIu64 " bytes of data, and it has %" PRIu64,
                present < data->type.bytes ? "it is truncated"
                                           : "it has more than one array, or is damaged",
                array_type_name(&data->type).text, data->type.bytes, present);
}

cls_status npy_read(FILE *in, const char *path, cls_dtype unused, struct data *data) {
    bool swapped = false;
    cls_status status = read_header(in, data, &swapped);
    if (status)
        return status;
    struct stat file;
    off_t start = ftello(in);
    if (!fstat(fileno(in), &file) && S_ISREG(file.st_mode) &&
        (uint64_t)(file.st_size - start) != data->type.bytes)
        return refuse_length(data, (uint64_t)(file.st_size - start));
    if (!(data->bytes = malloc(data->type.bytes + 1)))
        return fail(CLS_E_MEMORY, "not enough memory here for %s",
                    array_type_name(&data->type).text);
    size_t got = fread(data->bytes, 1, data->type.bytes, in);
    if (got != data->type.bytes)
        return ferror(in) ? fail(CLS_E_SYSTEM, "%s", strerror(errno)) : refuse_length(data, got);
    if (swapped && !dtype_is_record(data->type.dtype))
        swap_bytes(data);
    return CLS_OK;
}

cls_status npy_write(FILE *out, const char *path, const struct data *data) {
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
        buffer_printf(&header, "%" PRIu64 "%s", type->shape[i],
                      i + 1 < type->ndim ? ", "
                      : i                ? ""
                                         : ",");
    buffer_printf(&header, "), }");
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
        fwrite(data->bytes, 1, type->bytes, out);
    }
    cls_status status = header.failed ? fail_no_memory() : CLS_OK;
    buffer_release(&header);
    return status;
}
