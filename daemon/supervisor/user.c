/* The table of users. */
#include "user.h"

#include "supervisor.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct user *user_by_name(struct supervisor *supervisor, const char *name) {
    LIST_EACH (struct user, user, &supervisor->users, node)
        if (!strcmp(user->name, name))
            return user;
    struct user *user = calloc(1, sizeof *user);
    if (user) {
        snprintf(user->name, sizeof user->name, "%s", name);
        list_append(&supervisor->users, &user->node);
    }
    return user;
}

struct user *user_by_uid(struct supervisor *supervisor, uid_t uid) {
    const struct passwd *account = getpwuid(uid);
    if (account && strlen(account->pw_name) <= MAX_USER_NAME && !strchr(account->pw_name, '/'))
        return user_by_name(supervisor, account->pw_name);
    char number[16];
    snprintf(number, sizeof number, "#%u", (unsigned)uid);
    return user_by_name(supervisor, number);
}

void users_release(struct supervisor *supervisor) {
    LIST_EACH (struct user, user, &supervisor->users, node) {
        LIST_EACH (struct account, account, &user->accounts, node)
            free(account);
        if (user->ledger) {
            munmap(user->ledger, sizeof *user->ledger);
            close(user->ledger_fd);
        }
        free(user);
    }
}
