/* A list of URLs and, after SEPARATOR, the tokens for them. */
#include "client/link/tokens.h"
#include "client/link/url_list.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct bytes input = {bytes, size};
    char *urls = as_text(take_until(&input, SEPARATOR)), *tokens = as_text(input);
    struct url_list list = {0};
    bool is_list = !url_list_parse(&list, urls);
    for (size_t i = 0; is_list && i < list.count; i++) {
        char *token = NULL;
        REQUIRE(!i || !url_is_same_as(list.urls[i], list.urls[0]));
        if (!token_choose(tokens, list.urls[i], false, &token))
            REQUIRE(!*token || (tokens_are_paired(tokens) && strstr(tokens, token)));
        free(token);
    }
    url_list_release(&list);
    free(urls);
    free(tokens);
    return 0;
}
