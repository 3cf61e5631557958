/* Notices a kernel that needs --global. Launched over one dimension, it would see 0 for every other
 * id and give a wrong answer with no error. */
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
        at = sources_skip_token(at);
    const char *end = at;
    while (is_word_byte(*end))
        end++;
    if (end == at && *at)
        end = sources_skip_token(at);
    return (struct token){at, (size_t)(end - at)};
}

static bool asks_for_other_dimension(struct token token) {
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

/* Every function and macro counts, whoever calls it, except the other kernels. */
static bool search(struct buffer *text, const char *kernel) {
    for (struct token token = next((struct token){buffer_text(text), 0}); token.size;
         token = next(token)) {
        if (asks_for_other_dimension(token))
            return true;
        if (is(token, "kernel") || is(token, "__kernel"))
            token = skip_other_kernel(token, kernel);
    }
    return false;
}

bool kernel_may_use_more_dimensions(const struct run_request *request) {
    struct buffer file = {0};
    struct sources sources = {0};
    bool found = buffer_read_file(&file, request->file, MAX_FRAME_BYTES) ||
                 sources_collect(&sources, (struct bytes){file.data, file.size}, &request->build) ||
                 search(&sources.main, request->kernel);
    for (size_t i = 0; i < sources.file_count && !found; i++)
        found = search(&sources.files[i].text, request->kernel);
    sources_release(&sources);
    buffer_release(&file);
    return found;
}
