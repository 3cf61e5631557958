/* Tells apart the people who have had one account name, as file permissions do: by uid.
 *
 * The file state_dir/accounts/NAME keeps the first uid that came with the name, and that account's
 * id is NAME. With any other uid, the id is NAME:#UID. */
#pragma once

#include "token.h"

#include <sys/types.h>

/* Returns 0, or the errno value with which the name's file could not be read. */
int account_id(const struct config *config, const char *name, uid_t uid, char id[MAX_USER_ID + 1]);
