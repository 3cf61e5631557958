/* Tells apart the people who have had one account name, as file permissions do: by uid.
 *
 * The file state_dir/accounts/NAME keeps the first uid that came with the name, and that account's
 * id is NAME. With any other uid, the id is NAME:#UID. If the user NAME had no account, the file
 * keeps NO_ACCOUNT, so that any later account is another user. */
#pragma once

#include "token.h"

#include <sys/types.h>

#define NO_ACCOUNT ((uid_t)-1)

/* Returns 0, or the errno value with which the name's file could not be read. */
int account_id(const struct config *config, const char *name, uid_t uid, char id[MAX_USER_ID + 1]);
/* Writes the name's file, unless it has one. */
void account_id_pin(const struct config *config, const char *name, uid_t uid);
/* The same for a stored token's or job's user, once the directory has answered on the loop. */
void account_id_pin_user(const struct config *config, const char *id);
