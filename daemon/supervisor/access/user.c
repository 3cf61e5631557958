/* The table of users. */
#include "user.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct user *user_by_id(struct users *users, const char *id) {
    LIST_EACH (struct user, user, &users->all, node)
        if (!strcmp(user->id, id))
            return user;
    struct user *user = calloc(1, sizeof *user);
    if (user) {
        user->users = users;
        snprintf(user->id, sizeof user->id, "%s", id);
        snprintf(user->name, sizeof user->name, "%.*s", (int)strcspn(id, ":"), id);
        list_append(&users->all, &user->node);
    }
    return user;
}

const char *user_label(const struct user *user) {
    LIST_EACH (struct user, other, &user->users->all, node)
        if (other != user && !strcmp(other->name, user->name))
            return user->id;
    return user->name;
}

void users_release(struct users *users) {
    LIST_EACH (struct user, user, &users->all, node) {
        LIST_EACH (struct account, account, &user->accounts, node)
            free(account);
        if (user->ledger) {
            munmap(user->ledger, sizeof *user->ledger);
            close(user->ledger_fd);
        }
        free(user);
    }
}
