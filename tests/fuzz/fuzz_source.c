/* A program's text, as the library reads it: options, a header h.h and the source, each up to
 * SEPARATOR. */
#include "client/source/constness.h"
#include "client/source/members.h"
#include "client/source/preprocess.h"
#include "client/source/usage.h"
#include "fuzz.h"

static void inspect(const struct program_source *source, const char *extensions) {
    struct buffer text = {0}, members = {0};
    if (preprocess(source, extensions, &text) && text.data) {
        usage_has_more_dimensions(text.data, "k");
        usage_is_indexed_by_id(text.data, "k", "a");
        constness_may_be_dropped(text.data, "k", "a");
        REQUIRE(usage_of_image(text.data, "k", "a") <= (PIXELS_FLOAT | PIXELS_INT | PIXELS_UINT));
        members_list(text.data, "struct s*", &members);
        members_list(text.data, "t", &members);
    }
    const struct member *member = (const void *)members.data;
    for (size_t i = 0; i < members.size / sizeof *member; i++)
        REQUIRE(memchr(member[i].path, '\0', sizeof member->path) &&
                member[i].rank <= MAX_MEMBER_RANK);
    buffer_release(&members);
    buffer_release(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct bytes input = {bytes, size};
    char *options = as_text(take_until(&input, SEPARATOR));
    char *header = as_text(take_until(&input, SEPARATOR)), *text = as_text(input);
    struct program_source source = {text, options,
                                    &(struct source_header){"h.h", header, strlen(header)}, 1};
    inspect(&source, NULL);
    inspect(&source, "cl_khr_fp64");
    free(options);
    free(header);
    free(text);
    return 0;
}
