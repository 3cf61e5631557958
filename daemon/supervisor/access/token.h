/* Tokens, which name a user on TCP and TLS. A token is "cls1.NAME.SECRET". After a further '.' may
 * come the fingerprint of the daemon's key, which is for the client alone.
 *
 * The store is state_dir/tokens. The file NAME has the line "2 sha256 HEX USER": the format's
 * version, the hash of the secret, and the user's id. Format 1 has no USER, which is then NAME.
 * Revoking renames the file to .revoked-HEX, so that its holder can be told. .user-NAME keeps the
 * id that the name was last given to. */
#pragma once

#include "daemon/supervisor/config/config.h"

#define MAX_USER_NAME 64
#define MAX_USER_ID (MAX_USER_NAME + 17)

struct token_proof {
    char name[MAX_USER_NAME + 1];
    char hash[65];
    char user[MAX_USER_ID + 1];
};

/* Fails with CLS_E_DENIED. */
cls_status token_check(const struct config *config, const char *token, struct token_proof *proof,
                       struct error *error);
/* Whether a token that passed has been taken out of the store since. */
bool token_is_revoked(const struct config *config, const struct token_proof *proof);
/* False only if the store certainly has no token of this name for this user. */
bool token_is_held_by(const struct config *config, const char *name, const char *user);
/* Calls account_id_pin_user for each token's user. */
void token_pin_users(const struct config *config);

/* `clserved token ...`. Returns the exit status. */
int token_command(const struct config *config, int count, char **words, bool same_user);
