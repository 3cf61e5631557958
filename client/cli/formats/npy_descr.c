/* Reads and writes the dtype in a .npy header. */
#include "npy_descr.h"

#include "common/base/macros.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FIELD_DEPTH 16
#define MAX_NAME_BYTES 1024

bool python_consume(struct python_text *text, const char *word) {
    text->at += strspn(text->at, " \t\r\n");
    bool found = !text->bad && !strncmp(text->at, word, strlen(word));
    text->at += found ? strlen(word) : 0;
    return found;
}

void python_expect(struct python_text *text, const char *word) {
    text->bad |= !python_consume(text, word);
}

bool python_more(struct python_text *text, const char *close) {
    python_consume(text, ",");
    return !python_consume(text, close) && !text->bad;
}

void python_take_string(struct python_text *text, char *out, size_t room) {
    python_consume(text, "u");
    const char *quote = NULL;
    if (python_consume(text, "'"))
        quote = "'";
    else if (python_consume(text, "\""))
        quote = "\"";
    size_t size = 0;
    for (; quote && *text->at && *text->at != *quote; text->at++) {
        text->at += *text->at == '\\' && text->at[1];
        if (size + 1 < room)
            out[size++] = *text->at;
    }
    out[size] = '\0';
    python_expect(text, quote ? quote : "'");
}

size_t python_take_shape(struct python_text *text, uint64_t shape[CLS_MAX_DIMS]) {
    size_t ndim = 0;
    for (python_expect(text, "("); python_more(text, ")"); ndim++) {
        char *end;
        text->bad |= *text->at < '0' || *text->at > '9';
        shape[LESSER(ndim, CLS_MAX_DIMS - 1)] = strtoull(text->at, &end, 10);
        text->at = end + (*end == 'L'); /* Python 2's long */
    }
    return ndim;
}

struct swap {
    size_t offset, size, count;
};

/* "<f4", or 0 for what is no number or record. A field may also be text or a date, which a kernel
 * sees as integers. */
static cls_dtype parse_code(const char *code, bool is_field, size_t *count) {
    code += *code && strchr("<>|=", *code);
    char *end;
    unsigned long size = *code ? strtoul(code + 1, &end, 10) : 0;
    *count = 1;
    if (is_field && size == 8 && strchr("Mm", *code))
        return CLS_INT64;
    if (!size || *end || size > CLS_MAX_RECORD)
        return 0;
    if (is_field && *code == 'U') {
        *count = size;
        return CLS_UINT32;
    }
    if (*code == 'V' || (is_field && *code == 'S'))
        return CLS_RECORD(size);
    for (cls_dtype dtype = CLS_BOOL; dtype < CLS_RAW; dtype++)
        if (dtype_kind(dtype) == *code && dtype_size(dtype) == size)
            return dtype;
    return 0;
}

static cls_status take_dtype(struct descr *descr, struct python_text *text, cls_field *field,
                             int depth);

/* Names a field "outer.name". Padding has no name, and gets NULL. */
static char *take_name(struct python_text *text, const char *outer) {
    char name[MAX_NAME_BYTES], *path = NULL;
    bool has_title = python_consume(text, "(");
    python_take_string(text, name, sizeof name);
    if (has_title) {
        python_expect(text, ",");
        python_take_string(text, name, sizeof name);
        python_expect(text, ")");
    }
    for (char *dot; (dot = strchr(name, '.'));)
        *dot = '?';
    if (!*name || asprintf(&path, "%s%s%s", outer, *outer ? "." : "", name) >= 0)
        return path;
    text->bad = true;
    return NULL;
}

/* Makes the swaps from `first` on, which are those of an array's first element, cover the rest. */
static void repeat_swaps(struct buffer *swaps, size_t first, size_t step, uint64_t count) {
    size_t end = swaps->size;
    for (uint64_t i = 1; first < end && i < count; i++) {
        for (size_t at = first; at < end; at += sizeof(struct swap)) {
            struct swap swap;
            memcpy(&swap, swaps->data + at, sizeof swap);
            swap.offset += i * step;
            buffer_append(swaps, &swap, sizeof swap);
        }
    }
    if (!count)
        swaps->size = first;
}

static cls_status refuse_size(void) {
    return fail(CLS_E_LIMIT, "a record must have 1 to %d bytes", CLS_MAX_RECORD);
}

/* (name, dtype) or (name, dtype, shape), at the end of `record`, which it extends. */
static cls_status take_field(struct descr *descr, struct python_text *text, cls_field *record,
                             int depth) {
    python_expect(text, "(");
    char *name = take_name(text, record->name);
    cls_field field = {.name = name, .offset = record->offset + record->size};
    size_t place = descr->fields.size, first_swap = descr->swaps.size;
    if (name)
        buffer_append(&descr->fields, &field, sizeof field);
    if (descr->fields.failed) {
        free(name);
        return fail_no_memory();
    }
    field.name = name ? name : "";
    python_expect(text, ",");
    if (take_dtype(descr, text, &field, depth + 1))
        return thread_error()->code;
    uint64_t shape[CLS_MAX_DIMS];
    size_t ndim = python_consume(text, ",") ? python_take_shape(text, shape) : 0;
    python_expect(text, ")");
    struct array_type elements;
    if (text->bad)
        return CLS_OK;
    if (array_type_init(&elements, CLS_UINT8, ndim, shape, thread_error()))
        return thread_error()->code;
    if (elements.count > (CLS_MAX_RECORD - field.offset) / field.size)
        return refuse_size();
    repeat_swaps(&descr->swaps, first_swap, field.size, elements.count);
    field.size *= elements.count;
    record->size += field.size;
    if (name)
        memcpy(descr->fields.data + place, &field, sizeof field);
    return CLS_OK;
}

/* Fills in the field's dtype and the size of one element. */
static cls_status take_dtype(struct descr *descr, struct python_text *text, cls_field *field,
                             int depth) {
    if (python_consume(text, "[")) {
        text->bad |= depth > MAX_FIELD_DEPTH;
        while (python_more(text, "]"))
            if (take_field(descr, text, field, depth))
                return thread_error()->code;
        field->dtype = CLS_RECORD(field->size);
        return text->bad || field->size ? CLS_OK : refuse_size();
    }
    char code[32];
    size_t count;
    python_take_string(text, code, sizeof code);
    if (text->bad)
        return CLS_OK;
    if (!(field->dtype = parse_code(code, depth > 0, &count)))
        return fail(CLS_E_UNSUPPORTED,
                    "its dtype '%s' is not one that a device has; save bools, integers, floats up "
                    "to 64 bits, complex numbers, or records of those%s",
                    code,
                    strchr(code, 'O') ? ". If its rows differ in length, " RAGGED_ADVICE : "");
    field->size = count * dtype_size(field->dtype);
    size_t size = dtype_size(dtype_component(field->dtype));
    if (*code == '>' && !dtype_is_record(field->dtype))
        buffer_append(&descr->swaps, &(struct swap){field->offset, size, field->size / size},
                      sizeof(struct swap));
    return CLS_OK;
}

cls_status descr_take(struct descr *descr, struct python_text *text) {
    cls_field whole = {.name = ""};
    cls_status status = take_dtype(descr, text, &whole, 0);
    descr->dtype = whole.dtype;
    return !status && descr->swaps.failed ? fail_no_memory() : status;
}

void descr_release(struct descr *descr) {
    const cls_field *fields = (const void *)descr->fields.data;
    for (size_t i = 0; i < descr->fields.size / sizeof *fields; i++)
        free((char *)fields[i].name);
    buffer_release(&descr->fields);
    buffer_release(&descr->swaps);
}

static void reverse(char *bytes, size_t size) {
    for (size_t i = 0; i < size / 2; i++) {
        char byte = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = byte;
    }
}

void descr_swap(const struct descr *descr, struct data *data) {
    const struct swap *swaps = (const void *)descr->swaps.data;
    size_t count = descr->swaps.size / sizeof *swaps, step = dtype_size(data->type.dtype);
    for (uint64_t at = 0; count && at < data->type.bytes; at += step)
        for (const struct swap *swap = swaps; swap < swaps + count; swap++)
            for (size_t i = 0; i < swap->count; i++)
                reverse(data->bytes + at + swap->offset + i * swap->size, swap->size);
}

static void write_padding(struct buffer *out, size_t size) {
    if (size)
        buffer_printf(out, "('', '|V%zu'), ", size);
}

static void write_shape(struct buffer *out, const cls_field *field) {
    size_t count = field->size / dtype_size(field->dtype), product = 1;
    for (size_t i = 0; i < field->ndim; i++)
        product *= field->shape[i];
    if (field->ndim) {
        buffer_printf(out, ", (");
        for (size_t i = 0; i < field->ndim; i++)
            buffer_printf(out, "%zu,", field->shape[i]);
        buffer_printf(out, ")");
    } else if (count != 1) {
        buffer_printf(out, ", (%zu,)", count);
    }
    /* The fourth component of a 3-vector is padding, which only a last dimension can leave out. */
    out->failed |= field->ndim > 1 && product != count;
    buffer_printf(out, "), ");
    if (field->ndim == 1 && product < count)
        write_padding(out, (count - product) * dtype_size(field->dtype));
}

/* Writes the fields from `field` on that are inside `outer`, and returns the next one. */
static const cls_field *write_record(struct buffer *out, const cls_field *field,
                                     const cls_field *end, const cls_field *outer) {
    size_t prefix = *outer->name ? strlen(outer->name) + 1 : 0, at = outer->offset;
    buffer_printf(out, "[");
    while (field < end && (!prefix || (!strncmp(field->name, outer->name, prefix - 1) &&
                                       field->name[prefix - 1] == '.'))) {
        const cls_field *own = field++;
        size_t size = strlen(own->name);
        out->failed |= own->offset < at || strpbrk(own->name, "'\\\n");
        write_padding(out, own->offset - at);
        buffer_printf(out, "('%s', ", own->name + prefix);
        if (field < end && !strncmp(field->name, own->name, size) && field->name[size] == '.')
            field = write_record(out, field, end, own);
        else
            buffer_printf(out, "'<%c%zu'", dtype_kind(own->dtype), dtype_size(own->dtype));
        write_shape(out, own);
        at = own->offset + own->size;
    }
    out->failed |= at > outer->offset + dtype_size(outer->dtype);
    write_padding(out, outer->offset + dtype_size(outer->dtype) - at);
    buffer_printf(out, "]");
    return field;
}

char *descr_from_fields(const cls_field *fields, size_t count, size_t record_size) {
    struct buffer out = {0};
    if (!count)
        return NULL;
    write_record(&out, fields, fields + count,
                 &(cls_field){.name = "", .dtype = CLS_RECORD(record_size)});
    char *text = out.failed ? NULL : strdup(buffer_text(&out));
    buffer_release(&out);
    return text;
}
