/* A kernel's dimensions, the pixels of its images and the fields of its structs. */
#include "kernel_facts.h"

#include "client/core/core.h"
#include "client/source/constness.h"
#include "client/source/members.h"
#include "client/source/usage.h"
#include "program_text.h"

#include <stdlib.h>
#include <string.h>

/* Set in a fact that is known. Two threads may work one out at once, and get the same. */
#define KNOWN 0x100U

struct param_facts {
    atomic_uint pixels, indexed_by_id;
    _Atomic(struct fields *) fields;
};

struct kernel_facts {
    atomic_uint more_dimensions;
    struct param_facts params[];
};

cls_status kernel_facts_init(cls_kernel *kernel) {
    kernel->facts =
        calloc(1, sizeof *kernel->facts + kernel->signature.count * sizeof(struct param_facts));
    return kernel->facts ? CLS_OK : fail_no_memory();
}

static void destroy_fields(struct fields *fields) {
    if (fields)
        fields_release(fields);
    free(fields);
}

void kernel_facts_release(cls_kernel *kernel) {
    for (size_t i = 0; kernel->facts && i < kernel->signature.count; i++)
        destroy_fields(kernel->facts->params[i].fields);
    free(kernel->facts);
}

bool kernel_uses_more_dimensions(cls_kernel *kernel) {
    atomic_uint *fact = &kernel->facts->more_dimensions;
    if (!*fact) {
        const char *text = program_text_expanded(kernel->text, NULL);
        *fact = KNOWN | (!text || usage_has_more_dimensions(text, kernel->signature.name));
    }
    return *fact & ~KNOWN;
}

bool kernel_indexes_by_id(cls_kernel *kernel, size_t index) {
    atomic_uint *fact = &kernel->facts->params[index].indexed_by_id;
    if (!*fact) {
        const char *text = program_text_expanded(kernel->text, NULL);
        *fact = KNOWN | (text && usage_is_indexed_by_id(text, kernel->signature.name,
                                                        kernel->params[index].name));
    }
    return *fact & ~KNOWN;
}

bool kernel_may_drop_const(const cls_kernel *kernel, size_t index) {
    const cls_param *param = &kernel->params[index];
    if (param->kind != CLS_PARAM_GLOBAL || !param->read_only)
        return false;
    const char *text = program_text_expanded(kernel->text, NULL);
    return !text || constness_may_be_dropped(text, kernel->signature.name, param->name);
}

static unsigned pixels_of(cls_kernel *kernel, size_t index) {
    atomic_uint *fact = &kernel->facts->params[index].pixels;
    if (!*fact) {
        const char *text = program_text_expanded(kernel->text, NULL);
        *fact =
            KNOWN | (text ? usage_of_image(text, kernel->signature.name, kernel->params[index].name)
                          : PIXELS_FLOAT | PIXELS_INT | PIXELS_UINT);
    }
    return *fact & ~KNOWN;
}

cls_dtype cls_kernel_pixel_dtype(cls_kernel *kernel, size_t index) {
    static const cls_dtype dtypes[2 * PIXELS_UINT] = {
        CLS_RAW, [PIXELS_FLOAT] = CLS_FLOAT32, [PIXELS_INT] = CLS_INT32,
        [PIXELS_UINT] = CLS_UINT32};
    return index < kernel->signature.count ? dtypes[pixels_of(kernel, index)] : CLS_RAW;
}

static cls_status name_argument(const cls_kernel *kernel, size_t index) {
    return error_prefix(thread_error(), "kernel %s, argument %zu \"%s\"", kernel->signature.name,
                        index + 1, kernel->params[index].name);
}

cls_status kernel_check_pixels(cls_kernel *kernel, size_t index, const cls_image *image) {
    static const char *const suffixes[] = {
        [PIXELS_FLOAT] = "f", [PIXELS_INT] = "i", [PIXELS_UINT] = "ui"};
    unsigned used = pixels_of(kernel, index);
    if (!used || used & image->pixels)
        return CLS_OK;
    (void)fail(CLS_E_TYPE,
               "the kernel uses it with read_image%s or write_image%s, but this image of %s needs "
               "read_image%s or write_image%s",
               suffixes[used & -used], suffixes[used & -used],
               dtype_name(image->array.type.dtype).text, suffixes[image->pixels],
               suffixes[image->pixels]);
    return name_argument(kernel, index);
}

/* Each member is measured whole, and then with each of its indices. */
static cls_status measure(cls_kernel *kernel, size_t index, const struct member *members,
                          size_t count, struct kept_message **reply) {
    struct buffer texts = {0}, paths = {0};
    for (const struct member *member = members; member < members + count; member++) {
        for (size_t depth = 0; depth <= member->rank; depth++) {
            buffer_printf(&texts, "%s%.*s", member->path, (int)depth * 3, "[0][0][0][0][0][0][0]");
            buffer_append(&texts, "", 1);
        }
    }
    for (const char *path = texts.data; path < texts.data + texts.size; path += strlen(path) + 1)
        buffer_append(&paths, (const void *)&path, sizeof path);
    struct msg_measure request = {
        kernel->handle.id, index, {(const void *)paths.data, paths.size / sizeof(char *)}};
    struct question question = {kernel->handle.recipe, OP_measure,
                                &(struct msg_measure){.index = index, .members = request.members}};
    cls_status status =
        texts.failed || paths.failed
            ? fail_no_memory()
            : question_ask(kernel->handle.session, question, &request, OP_measured, reply);
    if (!status && (*reply)->message.as.measured.members.count != request.members.count)
        status = fail(CLS_E_PROTOCOL, "the daemon measured other members than it was asked to");
    buffer_release(&texts);
    buffer_release(&paths);
    return status;
}

static cls_status add_field(struct fields *fields, const struct member *member,
                            const struct msg_member *measured) {
    const struct msg_member *element = &measured[member->rank];
    cls_field field = {member->path, dtype_parse(element->dtype), measured->offset, measured->size};
    if (!element->size) /* an array with no elements */
        return CLS_OK;
    if (!field.dtype)
        field.dtype = element->size <= CLS_MAX_RECORD ? CLS_RECORD(element->size) : CLS_RAW;
    for (; field.ndim < member->rank; field.ndim++)
        field.shape[field.ndim] =
            measured[field.ndim].size / GREATER(measured[field.ndim + 1].size, 1);
    if (element->width > 1)
        field.shape[field.ndim++] = element->width == 3 && member->rank ? 4 : element->width;
    return fields_add(fields, field);
}

static cls_status find_fields(cls_kernel *kernel, size_t index, struct fields *fields) {
    const char *type = kernel->params[index].type;
    const char *text =
        program_text_expanded(kernel->text, kernel->handle.session->device.extensions);
    struct buffer list = {0};
    struct kept_message *reply = NULL;
    bool listed = text && members_list(text, type, &list);
    const struct member *members = (const void *)list.data;
    size_t count = list.size / sizeof *members;
    cls_status status = listed ? measure(kernel, index, members, count, &reply) : CLS_E_BUILD;
    if (status == CLS_E_BUILD)
        status =
            fail(CLS_E_UNSUPPORTED,
                 "the fields of %s cannot be read from its declaration, so a record's cannot be "
                 "checked; declare it plainly, or pass plain bytes, such as a.view(\"V%zu\")",
                 type, dtype_size(kernel->params[index].dtype));
    for (size_t i = 0, at = 0; !status && i < count; at += members[i++].rank + 1)
        status = add_field(fields, &members[i], &reply->message.as.measured.members.items[at]);
    message_destroy(reply);
    buffer_release(&list);
    return status;
}

/* NULL sets the thread's error. */
static const struct fields *fields_of(cls_kernel *kernel, size_t index) {
    if (!kernel || index >= kernel->signature.count ||
        !dtype_is_record(kernel->params[index].dtype)) {
        (void)fail(CLS_E_TYPE, "the parameter with index %zu is no struct", index);
        return NULL;
    }
    _Atomic(struct fields *) *fact = &kernel->facts->params[index].fields;
    if (*fact)
        return *fact;
    struct fields *fields = calloc(1, sizeof *fields), *none = NULL;
    cls_status status = fields ? find_fields(kernel, index, fields) : fail_no_memory();
    if (status || !atomic_compare_exchange_strong(fact, &none, fields))
        destroy_fields(fields);
    if (status)
        name_argument(kernel, index);
    return status ? NULL : *fact;
}

cls_status cls_kernel_fields(cls_kernel *kernel, size_t index, const cls_field **fields,
                             size_t *count) {
    const struct fields *found = fields_of(kernel, index);
    *fields = found ? found->items : NULL;
    *count = found ? found->count : 0;
    return found ? CLS_OK : thread_error()->code;
}

cls_status kernel_check_records(cls_kernel *kernel, size_t index, const struct fields *host) {
    const struct fields *device = fields_of(kernel, index);
    if (!device)
        return thread_error()->code;
    return fields_check(host, device, kernel->params[index].type) ? name_argument(kernel, index)
                                                                  : CLS_OK;
}

cls_status cls_kernel_check_fields(cls_kernel *kernel, size_t index, const cls_field *fields,
                                   size_t count) {
    struct fields host;
    cls_status status = fields_copy(&host, fields, count);
    if (!status)
        status = kernel_check_records(kernel, index, &host);
    fields_release(&host);
    return status;
}
