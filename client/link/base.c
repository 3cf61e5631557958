/* Errors, dtypes and option structs. */
#include "base.h"

#include "protocol/array/dtype.h"

#include <stdlib.h>
#include <string.h>

static _Thread_local struct error last_error;
static pthread_key_t long_text_key;
static pthread_once_t long_text_once = PTHREAD_ONCE_INIT;

struct error *thread_error(void) {
    return &last_error;
}

static void create_key(void) {
    pthread_key_create(&long_text_key, free);
}

void thread_error_append(struct bytes log) {
    if (!log.size)
        return;
    pthread_once(&long_text_once, create_key);
    struct buffer text = {0};
    buffer_printf(&text, "%s:\n%.*s", last_error.text, (int)log.size, (const char *)log.data);
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    free(pthread_getspecific(long_text_key));
    last_error.full = *buffer_text(&text) ? text.data : NULL;
    pthread_setspecific(long_text_key, text.data);
}

const char *cls_version(void) {
    return CLSERVE_VERSION;
}

const char *cls_error(void) {
    return last_error.full ? last_error.full : last_error.text;
}

int cls_error_opencl(void) {
    return last_error.opencl;
}

const char *cls_status_name(cls_status status) {
    return status_name(status);
}

size_t cls_dtype_size(cls_dtype dtype) {
    return dtype_size(dtype);
}

const char *cls_dtype_name(cls_dtype dtype) {
    static _Thread_local struct dtype_text name;
    name = dtype_name(dtype);
    return name.text;
}

cls_dtype cls_dtype_parse(const char *name) {
    return name ? dtype_parse(name) : 0;
}

cls_status options_read(void *out, size_t size, const void *given) {
    memset(out, 0, size);
    if (!given)
        return CLS_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > 4096)
        return fail(CLS_E_INVALID, "an options struct has the size %zu; set `size` to its sizeof",
                    given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return fail(CLS_E_UNSUPPORTED, "an option is newer than libclserve " CLSERVE_VERSION);
    memcpy(out, given, given_size < size ? given_size : size);
    return CLS_OK;
}

cls_status flags_check(uint64_t flags, uint64_t last) {
    uint64_t known = last | (last - 1), unknown = flags & ~known;
    if (unknown)
        return fail(CLS_E_UNSUPPORTED, "the flags %#llx are unknown to libclserve " CLSERVE_VERSION,
                    (unsigned long long)unknown);
    return CLS_OK;
}

cls_status thread_start(pthread_t *thread, void *(*main)(void *), void *argument) {
    int problem = thread_start_masked(thread, main, argument);
    return problem ? fail(CLS_E_SYSTEM, "cannot start a thread: %s", strerror(problem)) : CLS_OK;
}
