/* Compares a host's record with a device's struct, field by field. */
#include "fields.h"

#include "client/source/scan.h"
#include "protocol/array/dtype.h"

#include <stdlib.h>
#include <string.h>

cls_status fields_add(struct fields *fields, cls_field field) {
    if (!field.name || !dtype_size(field.dtype))
        return fail(CLS_E_INVALID, "field %zu needs a name and a dtype", fields->count);
    cls_field *items = reallocarray(fields->items, fields->count + 1, sizeof *items);
    if (items)
        fields->items = items;
    char *name = items ? strdup(field.name) : NULL;
    if (!name)
        return fail_no_memory();
    for (char *index; (index = strstr(name, "[0]"));)
        memmove(index, index + 3, strlen(index + 3) + 1);
    field.name = name;
    items[fields->count++] = field;
    return CLS_OK;
}

cls_status fields_copy(struct fields *fields, const cls_field *given, size_t count) {
    cls_status status = given || !count ? CLS_OK : fail_null("the list of fields");
    *fields = (struct fields){0};
    for (size_t i = 0; i < count && !status; i++)
        status = fields_add(fields, given[i]);
    if (status)
        fields_release(fields);
    return status;
}

void fields_release(struct fields *fields) {
    for (size_t i = 0; i < fields->count; i++)
        free((char *)fields->items[i].name);
    free(fields->items);
    *fields = (struct fields){0};
}

bool fields_equal(const struct fields *a, const struct fields *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        const cls_field *left = &a->items[i], *right = &b->items[i];
        equal = !strcmp(left->name, right->name) && left->dtype == right->dtype &&
                left->offset == right->offset && left->size == right->size;
    }
    return equal;
}

static bool is_inside(const cls_field *inner, const cls_field *outer) {
    size_t size = strlen(outer->name);
    return !strncmp(inner->name, outer->name, size) && inner->name[size] == '.';
}

static bool has_parts(const struct fields *fields, const cls_field *field) {
    return field + 1 < fields->items + fields->count && is_inside(field + 1, field);
}

static bool overlap(const cls_field *a, const cls_field *b) {
    return a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* Such as pad, _pad0, padding_2, unused or reserved1. */
static bool is_padding(const cls_field *field) {
    static const char *const words[] = {"padding", "pad", "unused", "reserved"};
    const char *dot = strrchr(field->name, '.'), *name = dot ? dot + 1 : field->name;
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        if (!strncasecmp(name, words[i], size))
            return !name[size + strspn(name + size, "_0123456789")];
    }
    return false;
}

/* One part of a host's name that says nothing: no struct can have it, or NumPy made it up. */
static bool is_nameless(const char *part, size_t size) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    bool is_numbered = *part == 'f' && size > 1 && strspn(part + 1, "0123456789") == size - 1;
    return is_numbered || strspn(part, letters) < size ||
           !token_is_name((struct token){part, size});
}

static bool names_agree(const char *host, const char *device) {
    for (;;) {
        size_t size = strcspn(host, "."), device_size = strcspn(device, ".");
        if (!is_nameless(host, size) &&
            !token_equal((struct token){host, size}, (struct token){device, device_size}))
            return false;
        if (!host[size] || !device[device_size])
            return !host[size] && !device[device_size];
        host += size + 1;
        device += device_size + 1;
    }
}

/* A vector may be a record of its components on the host, as PyOpenCL's are. */
static cls_dtype component_of(const struct fields *host, const cls_field *field) {
    if (!has_parts(host, field))
        return dtype_component(field->dtype);
    for (const cls_field *part = field + 1;
         part < host->items + host->count && is_inside(part, field); part++)
        if (part->dtype != field[1].dtype)
            return 0;
    return field[1].dtype;
}

static bool types_agree(const struct fields *host, const cls_field *given,
                        const struct fields *device, const cls_field *wanted) {
    if (has_parts(device, wanted))
        return given->dtype == wanted->dtype && given->size == wanted->size;
    cls_dtype component = component_of(host, given);
    bool is_bytes = component == CLS_BOOL || dtype_is_record(component);
    bool takes_bytes = wanted->dtype == CLS_INT8 || wanted->dtype == CLS_UINT8;
    /* A 3-vector has the room of four components. */
    bool is_short_vector =
        wanted->ndim == 1 && wanted->shape[0] * dtype_size(component) == given->size;
    /* The compiler does not tell what a bool or a pointer is. */
    bool is_unknown = dtype_is_record(wanted->dtype);
    return (given->size == wanted->size || is_short_vector) &&
           (component == wanted->dtype || (is_bytes && takes_bytes) || is_unknown);
}

static bool fits(const struct fields *host, const cls_field *given, const struct fields *device,
                 const cls_field *wanted) {
    return names_agree(given->name, wanted->name) && given->offset == wanted->offset &&
           types_agree(host, given, device, wanted);
}

/* Whether a host's field that fits one of the device's, and is no struct, has these bytes. */
static bool is_covered(const struct fields *host, const struct fields *device,
                       const cls_field *field) {
    for (const cls_field *given = host->items; given < host->items + host->count; given++) {
        if (!overlap(given, field))
            continue;
        for (const cls_field *wanted = device->items; wanted < device->items + device->count;
             wanted++) {
            bool is_whole = !has_parts(device, wanted) || !has_parts(host, given);
            if (is_whole && fits(host, given, device, wanted))
                return true;
        }
    }
    return false;
}

static bool is_supplied(const struct fields *host, const struct fields *device,
                        const cls_field *wanted) {
    bool is_named = false;
    for (const cls_field *given = host->items; given < host->items + host->count; given++) {
        if (fits(host, given, device, wanted))
            return true;
        is_named |= !strcmp(given->name, wanted->name);
    }
    /* A C caller need not list a struct beside its fields. */
    return is_padding(wanted) ||
           (!is_named && (has_parts(device, wanted) || is_covered(host, device, wanted)));
}

/* A host's field must be the device's too, or lie in its padding. */
static bool is_wanted(const struct fields *host, const struct fields *device,
                      const cls_field *given) {
    bool is_used = false;
    for (const cls_field *wanted = device->items; wanted < device->items + device->count;
         wanted++) {
        if (fits(host, given, device, wanted))
            return true;
        bool is_vector_of_it = !has_parts(device, wanted) && is_inside(given, wanted);
        is_used |= overlap(given, wanted) && !has_parts(device, wanted) && !is_padding(wanted) &&
                   !is_vector_of_it;
    }
    return !is_used;
}

static void describe(const struct fields *fields, struct buffer *out) {
    const char *separator = "";
    for (const cls_field *field = fields->items; field < fields->items + fields->count; field++) {
        size_t count = field->size / dtype_size(field->dtype);
        if (has_parts(fields, field) && count == 1)
            continue;
        buffer_printf(out, "%s%s %s", separator, dtype_name(field->dtype).text, field->name);
        if (count != 1)
            buffer_printf(out, "[%zu]", count);
        buffer_printf(out, " at %zu", field->offset);
        separator = ", ";
    }
}

cls_status fields_check(const struct fields *host, const struct fields *device, const char *type) {
    const cls_field *odd = NULL;
    for (size_t i = 0; !odd && i < device->count; i++)
        odd = is_supplied(host, device, &device->items[i]) ? NULL : &device->items[i];
    for (size_t i = 0; !odd && i < host->count; i++)
        odd = is_wanted(host, device, &host->items[i]) ? NULL : &host->items[i];
    if (!odd)
        return CLS_OK;
    struct buffer on_device = {0}, on_host = {0};
    describe(device, &on_device);
    describe(host, &on_host);
    (void)fail(CLS_E_TYPE,
               "the record differs from %s in the name, type or offset of \"%s\"\n"
               "  on the device: %.800s\n  on the host:   %.800s",
               type, odd->name, buffer_text(&on_device), buffer_text(&on_host));
    buffer_release(&on_device);
    buffer_release(&on_host);
    return CLS_E_TYPE;
}
