/* Who is at the other end of a connection, and whether a user may have work done. */
#include "access.h"

#include "account_id.h"
#include "daemon/supervisor/config/confinement.h"
#include "protocol/transport/url.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define TOKEN_STANDING_MS 500
#define ACCOUNT_STANDING_MS 60000

static bool came_to_system_socket(int fd) {
    struct sockaddr_un address = {0};
    return !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1}) &&
           !strcmp(address.sun_path, SYSTEM_SOCKET);
}

/* The groups are those of the process that connected, as for a file's permissions. */
static bool is_in_a_group(int fd, const struct buffer *allowed) {
    struct ucred credentials;
    socklen_t size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = malloc(size + sizeof *groups);
    bool found = false;
    if (groups && !getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) &&
        !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials})) {
        const gid_t *wanted = (const void *)allowed->data;
        groups[0] = credentials.gid;
        for (size_t i = 0; i < allowed->size / sizeof *wanted; i++)
            for (size_t j = 0; j <= size / sizeof *groups; j++)
                found |= groups[j] == wanted[i];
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

static cls_status check_account(const struct config *config, const struct directory_entry *entry,
                                bool in_group, bool on_system_socket, struct error *error) {
    bool has_lists = config->allow_user.count || config->allow_group.count;
    if (!entry->uid)
        return CLS_OK;
    if (!has_lists && !on_system_socket)
        return error_set(error, CLS_E_DENIED,
                         "this daemon serves only the user who started it; they can admit others "
                         "with allow_user or allow_group");
    if (has_lists && !entry->in_allow_user && !in_group)
        return error_set(
            error, CLS_E_DENIED,
            "your account (uid %u) is in neither this daemon's allow_user nor its "
            "allow_group; ask its administrator, and log in again after joining a group",
            (unsigned)entry->uid);
    return check_sandbox(config, error);
}

static void admit(struct identity *identity, const char *id) {
    struct error error;
    struct user *user = user_by_id(identity->users, id);
    if (!user) {
        (void)error_no_memory(&error);
        identity->decided(identity, NULL, &error);
        return;
    }
    user->standing.overall_until = 0;
    /* A process can have groups that the directory does not list, so this outranks a look-up. */
    if (identity->local) {
        directory_cancel(&user->standing.query);
        user->standing.as_account = STANDING_ADMITTED;
        user->standing.as_account_until = UINT64_MAX;
    }
    identity->decided(identity, user, NULL);
}

static void on_account(struct directory_query *query, const struct directory_entry *entry) {
    struct identity *identity = CONTAINER_OF(query, struct identity, query);
    const struct config *config = identity->users->config;
    char id[MAX_USER_ID + 1];
    struct error error;
    int problem = entry->problem ? entry->problem : account_id(config, entry->name, entry->uid, id);
    cls_status status =
        problem ? error_set(&error, CLS_E_BUSY, "the daemon cannot look up your account: %s",
                            strerror(problem))
                : check_account(config, entry, is_in_a_group(identity->fd, &entry->allowed_groups),
                                came_to_system_socket(identity->fd), &error);
    if (status)
        identity->decided(identity, NULL, &error);
    else
        admit(identity, id);
}

static void judge_account(struct identity *identity) {
    identity->query.done = on_account;
    if (identity->uid == geteuid())
        admit(identity, identity->users->own->id);
    else
        directory_ask(&identity->query, NULL, identity->uid);
}

static void judge_token(struct identity *identity) {
    const struct users *users = identity->users;
    struct error error;
    bool is_own = !strcmp(identity->proof.user, users->own->id);
    if (!is_own && check_sandbox(users->config, &error))
        identity->decided(identity, NULL, &error);
    else
        admit(identity, identity->proof.user);
}

static cls_status read_uid(struct identity *identity, struct error *error) {
    struct ucred credentials;
    if (getsockopt(identity->fd, SOL_SOCKET, SO_PEERCRED, &credentials,
                   &(socklen_t){sizeof credentials}))
        return error_set(error, CLS_E_DENIED, "the daemon cannot tell who you are");
    identity->uid = credentials.uid;
    return CLS_OK;
}

void access_identify(struct identity *identity, const char *token) {
    struct error error;
    cls_status status = identity->local
                            ? read_uid(identity, &error)
                            : token_check(identity->users->config, token, &identity->proof, &error);
    if (status)
        identity->decided(identity, NULL, &error);
    else if (identity->local)
        judge_account(identity);
    else
        judge_token(identity);
}

void access_recheck(struct identity *identity) {
    struct error error;
    if (identity->local) {
        judge_account(identity);
    } else if (token_is_revoked(identity->users->config, &identity->proof)) {
        error_format(&error, CLS_E_DENIED, 0, "the token of %s has been revoked",
                     identity->proof.name);
        identity->decided(identity, NULL, &error);
    } else {
        judge_token(identity);
    }
}

void access_forget(struct identity *identity) {
    directory_cancel(&identity->query);
}

static void on_standing(struct directory_query *query, const struct directory_entry *entry) {
    struct user *user = CONTAINER_OF(query, struct user, standing.query);
    const struct users *users = user->users;
    char id[MAX_USER_ID + 1] = "";
    struct error error;
    if (entry->problem || (entry->found && account_id(users->config, user->name, entry->uid, id)))
        return;
    bool admitted =
        !strcmp(id, user->id) && !check_account(users->config, entry, entry->in_allow_group,
                                                users->has_system_socket, &error);
    user->standing.as_account = admitted ? STANDING_ADMITTED : STANDING_BARRED;
    user->standing.as_account_until = uv_now(users->loop) + ACCOUNT_STANDING_MS;
    user->standing.overall_until = 0;
}

static enum standing account_standing(struct user *user) {
    struct standing_cache *cache = &user->standing;
    bool is_nameless = *user->id == '#';
    const char *number = strchr(user->id, ':');
    bool is_token_only = number && number[1] != '#';
    if (is_token_only)
        return STANDING_BARRED;
    cache->query.done = on_standing;
    if (uv_now(user->users->loop) >= cache->as_account_until)
        directory_ask(&cache->query, is_nameless ? NULL : user->name,
                      is_nameless ? (uid_t)strtoul(user->id + 1, NULL, 10) : 0);
    return cache->as_account;
}

enum standing access_standing(struct user *user) {
    const struct users *users = user->users;
    struct standing_cache *cache = &user->standing;
    struct error error;
    if (user == users->own)
        return STANDING_ADMITTED;
    if (uv_now(users->loop) >= cache->overall_until) {
        bool has_token = token_is_held_by(users->config, user->name, user->id) &&
                         !check_sandbox(users->config, &error);
        cache->overall = has_token ? STANDING_ADMITTED : account_standing(user);
        cache->overall_until = uv_now(users->loop) + TOKEN_STANDING_MS;
    }
    return cache->overall;
}

cls_status access_check_standing(struct user *user, struct error *error) {
    if (access_standing(user) != STANDING_BARRED)
        return CLS_OK;
    return error_set(error, CLS_E_DENIED,
                     "the token of %s has been revoked, or the account is no longer admitted",
                     user->name);
}

static void on_warnings(struct directory_query *query, const struct directory_entry *entry) {
    const struct buffer *lines = &entry->warnings;
    for (size_t at = 0, size; at < lines->size; at += size + 1) {
        size = strcspn(lines->data + at, "\n");
        log_line(LEVEL_WARNING, "%.*s", (int)size, lines->data + at);
    }
}

void access_configure(struct users *users) {
    static struct directory_query warnings = {.done = on_warnings};
    const struct config *config = users->config;
    struct error error;
    directory_invalidate();
    LIST_EACH (struct user, user, &users->all, node)
        user->standing.overall_until = user->standing.as_account_until = 0;
    if (config->allow_user.count || config->allow_group.count)
        directory_ask(&warnings, NULL, geteuid());
    if (check_sandbox(config, &error))
        log_line(LEVEL_WARNING, "%s", error.text);
}

cls_status access_init(struct users *users, struct error *error) {
    struct directory_entry own;
    directory_init(users->loop, users->config);
    directory_find_now(geteuid(), &own);
    if (own.problem)
        return error_set(error, CLS_E_SYSTEM, "cannot look up the daemon's own account: %s",
                         strerror(own.problem));
    users->own = user_by_id(users, own.name);
    return users->own ? CLS_OK : error_no_memory(error);
}
