/* Who a peer is, and whether it may come in. */
#include "access.h"

#include "confinement.h"
#include "protocol/url.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool came_to_system_socket(int fd) {
    struct sockaddr_un address = {0};
    return !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1}) &&
           !strcmp(address.sun_path, SYSTEM_SOCKET);
}

static bool lists_account(const option_list *names, uid_t uid) {
    for (size_t i = 0; i < names->count; i++) {
        const struct passwd *account = getpwnam(names->items[i]);
        if (account ? account->pw_uid == uid : !strcmp(names->items[i], "*"))
            return true;
    }
    return false;
}

/* The groups are those of the process that connected, as for a file's permissions. */
static bool lists_a_group(const option_list *names, int fd, gid_t primary) {
    socklen_t size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = malloc(size + sizeof *groups);
    bool found = false;
    if (groups && !getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size)) {
        groups[0] = primary;
        for (size_t i = 0; i < names->count && !found; i++) {
            const struct group *group = getgrnam(names->items[i]);
            for (size_t j = 0; group && j <= size / sizeof *groups; j++)
                found |= groups[j] == group->gr_gid;
        }
    }
    free(groups);
    return found;
}

static cls_status check_sandbox(const struct config *config, struct error *error) {
    const char *shortfall = confinement_shortfall(config);
    if (!shortfall)
        return CLS_OK;
    return error_set(error, CLS_E_DENIED,
                     "this daemon serves only its own user, because it cannot confine kernels: %s; "
                     "its administrator can accept that with allow_weak_sandbox = yes",
                     shortfall);
}

static cls_status check_account(const struct peer *peer, uid_t *uid, struct error *error) {
    const struct config *config = &peer->supervisor->config;
    int fd = peer->socket.stream.fd;
    struct ucred credentials;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials}))
        return error_set(error, CLS_E_DENIED, "the daemon cannot tell who you are");
    *uid = credentials.uid;
    if (!*uid || *uid == geteuid())
        return CLS_OK;
    bool has_lists = config->allow_user.count || config->allow_group.count;
    if (!has_lists && !came_to_system_socket(fd))
        return error_set(error, CLS_E_DENIED,
                         "this daemon serves only the user who started it; they can admit others "
                         "with allow_user or allow_group");
    if (has_lists && !lists_account(&config->allow_user, *uid) &&
        !lists_a_group(&config->allow_group, fd, credentials.gid))
        return error_set(
            error, CLS_E_DENIED,
            "your account (uid %u) is in neither this daemon's allow_user nor its "
            "allow_group; ask its administrator, and log in again after joining a group",
            (unsigned)*uid);
    return check_sandbox(config, error);
}

cls_status access_identify(struct peer *peer, const struct msg_hello *hello, struct error *error) {
    struct supervisor *supervisor = peer->supervisor;
    if (peer->local ? check_account(peer, &peer->uid, error)
                    : token_check(&supervisor->config, hello->token, &peer->proof, error))
        return error->code;
    struct user *user = peer->local ? user_by_uid(supervisor, peer->uid)
                                    : user_by_name(supervisor, peer->proof.name);
    if (!user)
        return error_no_memory(error);
    if (!peer->local && check_sandbox(&supervisor->config, error) &&
        user != user_by_uid(supervisor, geteuid()))
        return error->code;
    peer->user = user;
    return CLS_OK;
}

cls_status access_recheck(const struct peer *peer, struct error *error) {
    uid_t uid;
    if (peer->local)
        return peer->acts_for ? CLS_OK : check_account(peer, &uid, error);
    if (token_is_revoked(&peer->supervisor->config, &peer->proof))
        return error_set(error, CLS_E_DENIED, "the token of %s has been revoked", peer->proof.name);
    return CLS_OK;
}

void access_warn(const struct config *config) {
    for (size_t i = 0; i < config->allow_user.count; i++)
        if (strcmp(config->allow_user.items[i], "*") != 0 && !getpwnam(config->allow_user.items[i]))
            log_line(LEVEL_WARNING, "allow_user names \"%s\", which is no account; give one a line",
                     config->allow_user.items[i]);
    for (size_t i = 0; i < config->allow_group.count; i++)
        if (!getgrnam(config->allow_group.items[i]))
            log_line(LEVEL_WARNING, "allow_group names \"%s\", which is no group; give one a line",
                     config->allow_group.items[i]);
    struct error error;
    if (check_sandbox(config, &error))
        log_line(LEVEL_WARNING, "%s", error.text);
}
