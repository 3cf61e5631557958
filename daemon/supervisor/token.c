/* Makes, stores and checks tokens. */
#include "token.h"

#include "certificate.h"
#include "protocol/buffer.h"
#include "protocol/url.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "cls1."
#define SECRET_BYTES 24
#define LINE_START "1 sha256 "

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
static void make_line(struct token_proof *proof, const char *secret, size_t size) {
    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)secret, size, hash);
    stpcpy(put_hex(stpcpy(proof->line, LINE_START), hash, sizeof hash), "\n");
}

static struct path revoked_path(const struct config *config, const char *line) {
    const char *hash =
        strncmp(line, LINE_START, strlen(LINE_START)) ? "" : line + strlen(LINE_START);
    return token_path(
        config, path_format(".revoked-%.*s", (int)strspn(hash, "0123456789abcdef"), hash).text);
}

/* 0 if the store holds this proof, ENOENT if it does not, else why it cannot be read. */
static int look_up(const struct config *config, const struct token_proof *proof) {
    struct buffer stored = {0};
    int problem = buffer_read_file(&stored, token_path(config, proof->name).text, 4096);
    size_t size = strlen(proof->line);
    if (!problem && (stored.size < size || CRYPTO_memcmp(stored.data, proof->line, size)))
        problem = ENOENT;
    buffer_release(&stored);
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
    make_line(proof, name + size + 1, strcspn(name + size + 1, "."));
    int problem = look_up(config, proof);
    if (problem && problem != ENOENT)
        log_line(LEVEL_ERROR, "cannot read %s: %s", token_path(config, proof->name).text,
                 strerror(problem));
    if (problem && !access(revoked_path(config, proof->line).text, F_OK))
        return error_set(error, CLS_E_DENIED,
                         "the token was refused: it has been revoked; ask for a new one");
    if (problem)
        return error_set(error, CLS_E_DENIED,
                         "the token was refused: it is wrong, or for another daemon");
    return CLS_OK;
}

bool token_is_revoked(const struct config *config, const struct token_proof *proof) {
    return look_up(config, proof) == ENOENT;
}

/* Root manages the tokens of a daemon that runs as someone else by becoming them. So what it makes
 * is theirs, and a link of theirs leads it nowhere else. */
static cls_status become_owner(const struct config *config, struct error *error) {
    struct stat state;
    if (!geteuid())
        paths_use_system(); /* so that the default folder stays root's */
    if (geteuid() || stat(paths_state_dir(config).text, &state) || !state.st_uid ||
        (!setgroups(0, NULL) && !setgid(state.st_gid) && !setuid(state.st_uid)))
        return CLS_OK;
    return error_set(error, CLS_E_SYSTEM, "cannot act as the owner of %s: %s",
                     paths_state_dir(config).text, strerror(errno));
}

static cls_status add(const struct config *config, const char *name, struct error *error) {
    unsigned char random[SECRET_BYTES];
    char secret[2 * SECRET_BYTES + 1];
    struct token_proof proof;
    if (RAND_bytes(random, sizeof random) != 1)
        return error_set(error, CLS_E_SYSTEM, "no random numbers are available");
    put_hex(secret, random, sizeof random);
    make_line(&proof, secret, strlen(secret));

    /* A site's certificate is renewed, so clients check that one through its CA. */
    struct fingerprint fingerprint = {""};
    if (certificate_files(config).own && certificate_prepare(config, &fingerprint, error))
        return error->code;
    int problem = paths_create_file(token_path(config, name).text, proof.line, strlen(proof.line));
    if (problem == EEXIST)
        return error_set(error, CLS_E_INVALID, "%s has a token already; revoke it first", name);
    if (problem)
        return error_set(error, CLS_E_SYSTEM, "cannot store a token in %s: %s",
                         token_path(config, "").text, strerror(problem));
    printf(PREFIX "%s.%s%s%s\n", name, secret, *fingerprint.text ? "." : "", fingerprint.text);
    return CLS_OK;
}

static cls_status revoke_name(const struct config *config, const char *name, struct error *error) {
    struct path path = token_path(config, name);
    struct buffer line = {0};
    buffer_read_file(&line, path.text, 4096);
    int problem = rename(path.text, revoked_path(config, buffer_text(&line)).text) ? errno : 0;
    buffer_release(&line);
    if (!problem)
        return CLS_OK;
    return error_set(error, CLS_E_NOT_FOUND, "cannot revoke %s's token in %s: %s", name,
                     token_path(config, "").text,
                     problem == ENOENT ? "there is none" : strerror(problem));
}

static cls_status list(const struct config *config, struct error *error) {
    struct dirent **entries = NULL;
    int count = scandir(token_path(config, "").text, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        return error_set(error, CLS_E_SYSTEM, "cannot read %s: %s", token_path(config, "").text,
                         strerror(errno));
    for (int i = 0; i < count; i++) {
        if (name_length(entries[i]->d_name) == strlen(entries[i]->d_name))
            puts(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return CLS_OK;
}

int token_command(const struct config *config, int count, char **words) {
    bool adds = count && !strcmp(words[0], "add"), revokes = count && !strcmp(words[0], "revoke");
    bool lists = count == 1 && !strcmp(words[0], "list");
    const char *name = count == 2 ? words[1] : adds && count == 1 ? "default" : "";
    if (!lists && !((adds || revokes) && *name)) {
        log_line(LEVEL_ERROR, "usage: clserved token add [NAME] | list | revoke NAME");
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
    if (!status)
        status = lists ? list(config, &error) : (adds ? add : revoke_name)(config, name, &error);
    if (!status && fflush(stdout))
        status = error_set(&error, CLS_E_SYSTEM, "cannot write to stdout: %s", strerror(errno));
    if (status)
        log_line(LEVEL_ERROR, "%s", error.text);
    return status ? 1 : 0;
}
