/* Which token a daemon is sent. A caller gives either one bare token, or pairs of the form
 * URL=TOKEN with commas or white space between them. */
#pragma once

#include "base.h"

bool tokens_are_paired(const char *given);

/* Gives the token for this URL, or "" if there is none; the caller frees it. If `given` is NULL, it
 * comes from the pairs in CLSERVE_TOKENS, or else is CLSERVE_TOKEN. A bare token does not say whose
 * it is, so it is refused unless this daemon `is_only` one that needs a token. */
cls_status token_choose(const char *given, const char *url, bool is_only, char **token);
