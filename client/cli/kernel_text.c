/* Reads from a kernel's text what its signature does not tell, where a wrong guess would give a
 * wrong answer with no error: whether it needs --global, and what its images hold. */
#include "client/lib/scan.h"
#include "client/lib/sources.h"
#include "protocol/bounds.h"
#include "run.h"

#include <ctype.h>
#include <string.h>

struct token {
    const char *text;
    size_t size;
};

static bool is(struct token token, const char *word) {
    return token.size == strlen(word) && !strncmp(token.text, word, token.size);
}

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

/* The word or other token after `token`; empty at the end. */
static struct token next(struct token token) {
    const char *at = token.text + token.size;
    while (isspace((unsigned char)*at) || !strncmp(at, "//", 2) || !strncmp(at, "/*", 2))
        at = scan_token(at);
    const char *end = at;
    while (is_word_byte(*end))
        end++;
    if (end == at && *at)
        end = scan_token(at);
    return (struct token){at, (size_t)(end - at)};
}

static bool asks_for_other_dimension(struct token token, const void *unused) {
    static const char *const queries[] = {"get_global_id", "get_local_id", "get_group_id"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        if (is(token, queries[i]) && is(next(token), "(")) {
            struct token argument = next(next(token));
            return !(is(argument, "0") || is(argument, "0u") || is(argument, "0U")) ||
                   !is(next(argument), ")");
        }
    }
    return false;
}

/* From the word `kernel`: the end of its body if it is another kernel, else where it started. */
static struct token skip_other_kernel(struct token start, const char *wanted) {
    struct token token = start;
    for (; token.size && !is(token, "{"); token = next(token))
        if (is(token, ";") || is(token, "#") || (is(token, wanted) && is(next(token), "(")))
            return start;
    for (int depth = 0; token.size; token = next(token))
        if (!(depth += is(token, "{") - is(token, "}")))
            return token;
    return start;
}

struct image_use {
    const char *suffix; /* of read_image and write_image */
    const char *name;   /* NULL: any image */
};

static bool uses_image(struct token token, const void *wanted) {
    const struct image_use *use = wanted;
    char read[16], write[16];
    snprintf(read, sizeof read, "read_image%s", use->suffix);
    snprintf(write, sizeof write, "write_image%s", use->suffix);
    return (is(token, read) || is(token, write)) &&
           (!use->name || is(next(next(token)), use->name));
}

typedef bool token_test(struct token token, const void *wanted);

/* Every function and macro counts, whoever calls it, except the other kernels. */
static bool search(struct buffer *text, const char *kernel, token_test *test, const void *wanted) {
    for (struct token token = next((struct token){buffer_text(text), 0}); token.size;
         token = next(token)) {
        if (test(token, wanted))
            return true;
        if (is(token, "kernel") || is(token, "__kernel"))
            token = skip_other_kernel(token, kernel);
    }
    return false;
}

/* True, too, if the source cannot be read. */
static bool may_hold(const struct run_request *request, token_test *test, const void *wanted) {
    struct buffer file = {0};
    struct sources sources = {0};
    bool found = buffer_read_file(&file, request->file, MAX_FRAME_BYTES) ||
                 sources_collect(&sources, (struct bytes){file.data, file.size}, &request->build) ||
                 search(&sources.main, request->kernel, test, wanted);
    for (size_t i = 0; i < sources.file_count && !found; i++)
        found = search(&sources.files[i].text, request->kernel, test, wanted);
    sources_release(&sources);
    buffer_release(&file);
    return found;
}

bool kernel_may_use_more_dimensions(const struct run_request *request) {
    return may_hold(request, asks_for_other_dimension, NULL);
}

/* An image that is only passed on to a function is taken to be like the kernel's others. */
cls_dtype kernel_image_dtype(const struct run_request *request, const char *name) {
    static const struct {
        const char *suffix;
        cls_dtype dtype;
    } kinds[] = {{"f", CLS_FLOAT32}, {"ui", CLS_UINT32}, {"i", CLS_INT32}};
    const char *const names[] = {name, NULL};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t j = 0; j < COUNT_OF(kinds); j++)
            if (may_hold(request, uses_image, &(struct image_use){kinds[j].suffix, names[i]}))
                return kinds[j].dtype;
    return CLS_FLOAT32;
}
