/* The addresses that a daemon listens on and a client connects to. */
#include "url.h"

#include "common/base/macros.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Copies a name made of `allowed`. It never starts with '-', so it cannot become an option. */
static bool take_name(char *out, size_t room, const char *text, size_t size, const char *allowed) {
    if (!size || size >= room || text[0] == '-' || strspn(text, allowed) < size)
        return false;
    memcpy(out, text, size);
    return true;
}

/* Returns what is wrong, or NULL. */
static const char *parse_authority(const char *text, struct url *url) {
    const char *at = strrchr(text, '@');
    if (at && url->scheme != URL_SSH)
        return "only ssh:// takes a user name";
    if (at &&
        !take_name(url->user, sizeof url->user, text, (size_t)(at - text), ALPHANUMERIC "._-@"))
        return "the user name is empty, too long or has a character that names cannot have";
    text = at ? at + 1 : text;

    bool bracketed = *text == '[';
    text += bracketed;
    size_t size = strcspn(text, bracketed ? "]" : ":/");
    if ((bracketed && !text[size]) ||
        !take_name(url->host, sizeof url->host, text, size,
                   bracketed ? ALPHANUMERIC ":.%_-" : ALPHANUMERIC "._-"))
        return "the host is empty, too long or not a name; put an IPv6 address in [brackets]";
    text += size + bracketed;

    if (*text == ':') {
        size = strspn(++text, "0123456789");
        if (!size || size >= sizeof url->port || strtol(text, NULL, 10) > 65535)
            return "the port must be a number up to 65535";
        memset(url->port, 0, sizeof url->port);
        memcpy(url->port, text, size);
        text += size;
    }
    return *text && strcmp(text, "/") != 0 ? "nothing may follow the host and port" : NULL;
}

static const char *parse_path(const char *text, struct url *url) {
    if (*text != '/')
        return "the path must be absolute, as in unix:///run/clserve/clserve.sock";
    return local_address_init(&url->path, text) ? NULL : "the path is too long for a socket";
}

cls_status url_parse(const char *text, struct url *url, struct error *error) {
    static const struct {
        const char *prefix, *port;
    } schemes[] = {[URL_UNIX] = {"unix://", ""},
                   [URL_TCP] = {"tcp://", DEFAULT_TCP_PORT},
                   [URL_TLS] = {"tls://", DEFAULT_TLS_PORT},
                   [URL_SSH] = {"ssh://", ""}};
    const char *problem = "use unix:///path, tcp://host:port, tls://host:port or ssh://user@host";
    for (unsigned i = 0; i < COUNT_OF(schemes); i++) {
        size_t size = strlen(schemes[i].prefix);
        if (strncmp(text, schemes[i].prefix, size) != 0)
            continue;
        *url = (struct url){.scheme = i};
        snprintf(url->port, sizeof url->port, "%s", schemes[i].port);
        problem = i == URL_UNIX ? parse_path(text + size, url) : parse_authority(text + size, url);
    }
    return problem
               ? error_set(error, CLS_E_ADDRESS, "\"%s\" is not a clserve URL: %s", text, problem)
               : CLS_OK;
}
