/* Finds the token that was given for a URL. No message here may quote what could be a token. */
#include "tokens.h"

#include "url_list.h"

#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
#define HOW_TO_PAIR "write URL=TOKEN for each daemon, in the token file or in CLSERVE_TOKENS"

bool tokens_are_paired(const char *given) {
    return strstr(given, "://");
}

/* The last pair for the URL counts, so that a new token can be appended to a file. `token` stays
 * NULL if there is none. */
static cls_status find_paired(const char *pairs, const char *url, char **token) {
    char *copy = strdup(pairs), *rest = NULL;
    if (!copy)
        return fail_no_memory();
    const char *found = NULL;
    cls_status status = CLS_OK;
    size_t number = 1;
    for (char *pair = strtok_r(copy, SEPARATORS, &rest); pair && !status;
         pair = strtok_r(NULL, SEPARATORS, &rest), number++) {
        char *equals = strchr(pair, '=');
        if (equals)
            *equals = '\0';
        if (!equals || !url_needs_token(pair) || tokens_are_paired(equals + 1))
            status = fail(CLS_E_INVALID,
                          "entry %zu of the tokens is not one tcp:// or tls:// URL with its "
                          "token; " HOW_TO_PAIR,
                          number);
        else if (url_is_same_as(pair, url))
            found = equals + 1;
    }
    if (!status && found && !(*token = strdup(found)))
        status = fail_no_memory();
    free(copy);
    return status;
}

static bool holds_several(const char *bare) {
    bare += strspn(bare, SEPARATORS);
    bare += strcspn(bare, SEPARATORS);
    return bare[strspn(bare, SEPARATORS)];
}

static cls_status copy_token(const char *text, char **token) {
    return (*token = strdup(text)) ? CLS_OK : fail_no_memory();
}

cls_status token_choose(const char *given, const char *url, bool is_only, char **token) {
    *token = NULL;
    if (!url_needs_token(url))
        return copy_token("", token);
    const char *bare = given ? given : getenv("CLSERVE_TOKEN");
    const char *pairs = given ? NULL : getenv("CLSERVE_TOKENS");
    if (bare && tokens_are_paired(bare)) {
        pairs = bare;
        bare = NULL;
    }
    bool has_bare = bare && *bare, has_pairs = pairs && *pairs;
    cls_status status = has_pairs ? find_paired(pairs, url, token) : CLS_OK;
    if (status || *token)
        return status;
    if (has_bare && holds_several(bare))
        return fail(CLS_E_DENIED,
                    "several tokens are given as one, so none was sent; " HOW_TO_PAIR);
    if (has_bare && !is_only)
        return fail(CLS_E_DENIED,
                    "the token was not sent, because it does not say which of the daemons it is "
                    "for; " HOW_TO_PAIR);
    if (!has_bare && (has_pairs || !is_only))
        return fail(CLS_E_DENIED, "no token is given for %s; " HOW_TO_PAIR, url);
    return copy_token(has_bare ? bare : "", token);
}
