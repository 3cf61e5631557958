/* Tokens, which name a user on TCP and TLS. A token is "cls1.NAME.SECRET". After a further '.' may
 * come the fingerprint of the daemon's key, which is for the client alone. The store has one file
 * for each name, state_dir/tokens/NAME, with the line "1 sha256 HEX": the format's version, and the
 * hash of the secret. Revoking renames it to .revoked-HEX, so that its holder can be told. */
#pragma once

#include "config.h"

#define MAX_USER_NAME 64

struct token_proof {
    char name[MAX_USER_NAME + 1];
    char line[80]; /* what the name's file must hold */
};

/* Fails with CLS_E_DENIED. */
cls_status token_check(const struct config *config, const char *token, struct token_proof *proof,
                       struct error *error);
/* Whether a token that passed has been taken out of the store since. */
bool token_is_revoked(const struct config *config, const struct token_proof *proof);

/* `clserved token ...`. Returns the exit status. */
int token_command(const struct config *config, int count, char **words);
