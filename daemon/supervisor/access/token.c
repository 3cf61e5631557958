/* Makes, stores and checks tokens. */
#include "token.h"

#include "account_id.h"
#include "common/base/buffer.h"
#include "daemon/supervisor/config/certificate.h"
#include "protocol/transport/url.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "cls1."
#define SECRET_BYTES 24
#define USER_NUMBER_BYTES 8

static size_t name_length(const char *text) {
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    return size <= MAX_USER_NAME && *text != '-' ? size : 0;
}

static struct path token_path(const struct config *config, const char *name) {
    return path_format("%s/tokens/%s", paths_state_dir(config).text, name);
}

static char *put_hex(char *out, const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        out += sprintf(out, "%02x", bytes[i]);
    return out;
}

/* The secret is random, so a plain hash is as strong as a slow one. */
static void hash_secret(struct token_proof *proof, const char *secret, size_t size) {
    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)secret, size, hash);
    put_hex(proof->hash, hash, sizeof hash);
}

static struct path revoked_path(const struct config *config, const char *hash) {
    return token_path(config, path_format(".revoked-%s", hash).text);
}

/* Reads the name's token. Returns 0, ENOENT if it has none that is valid, or why it cannot. */
static int load(const struct config *config, const char *name, struct token_proof *stored) {
    _Static_assert(MAX_USER_ID == 81, "the format below has this width");
    struct buffer line = {0};
    char version = 0;
    *stored = (struct token_proof){0};
    int problem = buffer_read_file(&line, token_path(config, name).text, 4096);
    int fields = sscanf(buffer_text(&line), "%c sha256 %64[0-9a-f] %81[^/ \r\n]", &version,
                        stored->hash, stored->user);
    buffer_release(&line);
    if (version == '1')
        snprintf(stored->user, sizeof stored->user, "%s", name);
    bool valid = (version == '1' && fields >= 2) || (version == '2' && fields == 3);
    return problem || valid ? problem : ENOENT;
}

/* The same for one secret: ENOENT if the name's token is another. */
static int look_up(const struct config *config, const struct token_proof *proof,
                   struct token_proof *stored) {
    int problem = load(config, proof->name, stored);
    if (!problem && CRYPTO_memcmp(stored->hash, proof->hash, sizeof proof->hash))
        return ENOENT;
    return problem;
}

cls_status token_check(const struct config *config, const char *token, struct token_proof *proof,
                       struct error *error) {
    if (!*token)
        return error_set(error, CLS_E_DENIED, TOKEN_NEEDED);
    const char *name = strncmp(token, PREFIX, strlen(PREFIX)) ? "" : token + strlen(PREFIX);
    size_t size = name_length(name);
    if (!size || name[size] != '.')
        return error_set(error, CLS_E_DENIED,
                         "the token was refused: it does not have the form " PREFIX "NAME.SECRET");
    *proof = (struct token_proof){0};
    memcpy(proof->name, name, size);
    hash_secret(proof, name + size + 1, strcspn(name + size + 1, "."));
    struct token_proof stored;
    int problem = look_up(config, proof, &stored);
    if (problem && problem != ENOENT)
        log_line(LEVEL_ERROR, "cannot read %s: %s", token_path(config, proof->name).text,
                 strerror(problem));
    if (problem && !access(revoked_path(config, proof->hash).text, F_OK))
        return error_set(error, CLS_E_DENIED,
                         "the token was refused: it has been revoked; ask for a new one");
    if (problem)
        return error_set(error, CLS_E_DENIED,
                         "the token was refused: it is wrong, or for another daemon");
    memcpy(proof->user, stored.user, sizeof proof->user);
    return CLS_OK;
}

bool token_is_revoked(const struct config *config, const struct token_proof *proof) {
    struct token_proof stored;
    return look_up(config, proof, &stored) == ENOENT;
}

bool token_is_held_by(const struct config *config, const char *name, const char *user) {
    struct token_proof stored;
    int problem = name_length(name) == strlen(name) ? load(config, name, &stored) : ENOENT;
    return problem ? problem != ENOENT : !strcmp(stored.user, user);
}

/* Root manages the tokens of a daemon that runs as someone else by becoming them. So what it makes
 * is theirs, and a link of theirs leads it nowhere else. */
static cls_status become_owner(const struct config *config, struct error *error) {
    struct stat state;
    if (geteuid() != 0)
        return CLS_OK;
    paths_use_system(); /* so that the default folder stays root's */
    if (stat(paths_state_dir(config).text, &state) || state.st_uid == 0)
        return CLS_OK;
    if (!setgroups(0, NULL) && !setgid(state.st_gid) && !setuid(state.st_uid))
        return CLS_OK;
    return error_set(error, CLS_E_SYSTEM, "cannot act as the owner of %s: %s",
                     paths_state_dir(config).text, strerror(errno));
}

static cls_status make_random_hex(char *text, size_t bytes, struct error *error) {
    unsigned char random[SECRET_BYTES];
    if (RAND_bytes(random, (int)bytes) != 1)
        return error_set(error, CLS_E_SYSTEM, "no random numbers are available");
    put_hex(text, random, bytes);
    return CLS_OK;
}

static struct path holder_path(const struct config *config, const char *name) {
    return token_path(config, path_format(".user-%s", name).text);
}

static cls_status fail_to_store(const struct config *config, const char *name, int problem,
                                struct error *error) {
    if (problem == EEXIST)
        return error_set(error, CLS_E_INVALID, "%s has a token already; revoke it first", name);
    return error_set(error, CLS_E_SYSTEM, "cannot store a token in %s: %s",
                     token_path(config, "").text, strerror(problem));
}

/* Finds the user who last had a token of this name, or else the account of this name. */
static cls_status find_same_user(const struct config *config, const char *name, char *user,
                                 struct error *error) {
    struct buffer holder = {0};
    int problem = buffer_read_file(&holder, holder_path(config, name).text, MAX_USER_ID);
    snprintf(user, MAX_USER_ID + 1, "%s", problem ? name : buffer_text(&holder));
    buffer_release(&holder);
    const struct passwd *account = problem == ENOENT ? getpwnam(name) : NULL;
    if (account)
        problem = account_id(config, name, account->pw_uid, user);
    else if (problem == ENOENT)
        account_id_pin(config, name, NO_ACCOUNT);
    return problem && problem != ENOENT ? fail_to_store(config, name, problem, error) : CLS_OK;
}

static cls_status make_new_user(const struct config *config, const char *name, char *user,
                                struct error *error) {
    char number[2 * USER_NUMBER_BYTES + 1];
    /* The options `administrator` and `weight` could not tell the two apart. */
    if (getpwnam(name))
        return error_set(error, CLS_E_INVALID,
                         "%s is an account on this machine. If the token is for that person, pass "
                         "--same-user; if not, choose another name",
                         name);
    if (make_random_hex(number, USER_NUMBER_BYTES, error))
        return error->code;
    if (!access(holder_path(config, name).text, F_OK))
        log_line(LEVEL_INFO, "this %s is a new user; the jobs of the earlier one stay closed",
                 name);
    snprintf(user, MAX_USER_ID + 1, "%s:%s", name, number);
    int problem = paths_replace_file(holder_path(config, name).text, user, strlen(user));
    return problem ? fail_to_store(config, name, problem, error) : CLS_OK;
}

static cls_status add(const struct config *config, const char *name, bool same_user,
                      struct error *error) {
    char secret[2 * SECRET_BYTES + 1];
    struct token_proof proof;
    if (!access(token_path(config, name).text, F_OK))
        return fail_to_store(config, name, EEXIST, error);
    /* A site's certificate is renewed, so clients check that one through its CA. */
    struct fingerprint fingerprint = {""};
    if (certificate_files(config).own && certificate_prepare(config, &fingerprint, error))
        return error->code;
    if (make_random_hex(secret, SECRET_BYTES, error) ||
        (same_user ? find_same_user : make_new_user)(config, name, proof.user, error))
        return error->code;
    hash_secret(&proof, secret, strlen(secret));
    struct path line = path_format("2 sha256 %s %s\n", proof.hash, proof.user);
    int problem = paths_create_file(token_path(config, name).text, line.text, strlen(line.text));
    if (problem)
        return fail_to_store(config, name, problem, error);
    printf(PREFIX "%s.%s%s%s\n", name, secret, *fingerprint.text ? "." : "", fingerprint.text);
    return CLS_OK;
}

static cls_status revoke_name(const struct config *config, const char *name, struct error *error) {
    struct token_proof stored;
    /* A full disk must not keep a token valid, so this may fail. */
    if (!load(config, name, &stored))
        paths_replace_file(holder_path(config, name).text, stored.user, strlen(stored.user));
    if (!rename(token_path(config, name).text, revoked_path(config, stored.hash).text))
        return CLS_OK;
    const char *why = errno == ENOENT ? "there is none" : strerror(errno);
    return error_set(error, CLS_E_NOT_FOUND, "cannot revoke %s's token in %s: %s", name,
                     token_path(config, "").text, why);
}

static cls_status visit_names(const struct config *config,
                              void (*visit)(const struct config *config, const char *name),
                              struct error *error) {
    struct dirent **entries = NULL;
    int count = scandir(token_path(config, "").text, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        return error_set(error, CLS_E_SYSTEM, "cannot read %s: %s", token_path(config, "").text,
                         strerror(errno));
    for (int i = 0; i < count; i++) {
        if (name_length(entries[i]->d_name) == strlen(entries[i]->d_name))
            visit(config, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return CLS_OK;
}

static void print_name(const struct config *unused, const char *name) {
    puts(name);
}

static void pin_user(const struct config *config, const char *name) {
    struct token_proof stored;
    if (!load(config, name, &stored))
        account_id_pin_user(config, stored.user);
}

void token_pin_users(const struct config *config) {
    struct error error;
    if (visit_names(config, pin_user, &error))
        log_line(LEVEL_WARNING, "%s", error.text);
}

int token_command(const struct config *config, int count, char **words, bool same_user) {
    bool adds = count && !strcmp(words[0], "add"), revokes = count && !strcmp(words[0], "revoke");
    bool lists = count == 1 && !strcmp(words[0], "list");
    const char *name = "";
    if (count == 2)
        name = words[1];
    else if (adds && count == 1)
        name = "default";
    bool is_complete = lists || ((adds || revokes) && *name);
    if (!is_complete || (same_user && !adds)) {
        log_line(LEVEL_ERROR,
                 "usage: clserved token add [NAME] [--same-user] | list | revoke NAME");
        return 2;
    }
    if (name_length(name) != strlen(name)) {
        log_line(LEVEL_ERROR,
                 "a token's name has up to %d letters, digits, '_' and '-', unlike \"%s\"",
                 MAX_USER_NAME, name);
        return 2;
    }
    struct error error;
    cls_status status = become_owner(config, &error);
    if (!status && adds)
        status = add(config, name, same_user, &error);
    else if (!status)
        status =
            lists ? visit_names(config, print_name, &error) : revoke_name(config, name, &error);
    if (!status && fflush(stdout))
        status = error_set(&error, CLS_E_SYSTEM, "cannot write to stdout: %s", strerror(errno));
    if (status)
        log_line(LEVEL_ERROR, "%s", error.text);
    return status ? 1 : 0;
}
