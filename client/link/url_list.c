/* Splits a list of URLs, and compares them. */
#include "url_list.h"

#include "common/base/text.h"
#include "common/os/path.h"
#include "protocol/transport/url.h"

#include <stdlib.h>
#include <strings.h>

#define UNIX_PREFIX "unix://"

static const char *after_comma(const char *comma) {
    return comma + 1 + strspn(comma + 1, " ");
}

static bool starts_with_local(const char *text) {
    return text_starts_with(text, LOCAL_DRIVERS) && strcspn(text, ",") == strlen(LOCAL_DRIVERS);
}

static bool starts_an_entry(const char *text) {
    size_t scheme = strspn(text, "abcdefghijklmnopqrstuvwxyz");
    return starts_with_local(text) || (scheme && text_starts_with(text + scheme, "://"));
}

/* Only a socket's path can hold a comma. */
static size_t first_entry_size(const char *text) {
    size_t size = strcspn(text, ",");
    while (text_starts_with(text, UNIX_PREFIX) && text[size] &&
           !starts_an_entry(after_comma(text + size)))
        size += 1 + strcspn(text + size + 1, ",");
    return size;
}

bool url_is_list(const char *text) {
    if (!text[first_entry_size(text)])
        return starts_with_local(text);
    return !text_starts_with(text, UNIX_PREFIX) || !path_exists(text + strlen(UNIX_PREFIX));
}

cls_status url_refuse_list(const char *text) {
    if (!url_is_list(text))
        return CLS_OK;
    return fail(CLS_E_ADDRESS,
                "this needs the URL of one daemon, not \"%s\"; lists and `" LOCAL_DRIVERS
                "` are only for `clserve devices`, `clserve exec` and the ICD",
                text);
}

static bool is_listed(const struct url_list *list, const char *url) {
    for (size_t i = 0; i < list->count; i++)
        if (url_is_same_as(list->urls[i], url))
            return true;
    return false;
}

static cls_status add(struct url_list *list, const char *entry) {
    if (!strcmp(entry, LOCAL_DRIVERS)) {
        list->has_local = true;
        return CLS_OK;
    }
    if (url_parse(entry, &(struct url){0}, thread_error()))
        return CLS_E_ADDRESS;
    if (is_listed(list, entry))
        return CLS_OK;
    if (list->count == MAX_LISTED_URLS)
        return fail(CLS_E_LIMIT, "a list of URLs can name at most %d daemons", MAX_LISTED_URLS);
    if (!(list->urls[list->count] = strdup(entry)))
        return fail_no_memory();
    list->count++;
    return CLS_OK;
}

cls_status url_list_parse(struct url_list *list, const char *text) {
    *list = (struct url_list){0};
    bool is_list = url_is_list(text);
    for (;;) {
        size_t size = is_list ? first_entry_size(text) : strlen(text);
        char *entry = strndup(text, size);
        cls_status status = entry ? add(list, entry) : fail_no_memory();
        free(entry);
        if (status || !text[size])
            return status;
        text = after_comma(text + size);
    }
}

void url_list_release(struct url_list *list) {
    while (list->count)
        free(list->urls[--list->count]);
}

bool url_is_same_as(const char *text, const char *other) {
    struct url first, second;
    struct error ignored;
    if (url_parse(text, &first, &ignored) || url_parse(other, &second, &ignored))
        return false;
    /* These are names in a file system or in ssh's configuration, where case counts. */
    if (first.scheme == URL_UNIX || first.scheme == URL_SSH)
        return !strcmp(text, other);
    return first.scheme == second.scheme && !strcasecmp(first.host, second.host) &&
           !strcmp(first.port, second.port);
}

bool url_needs_token(const char *text) {
    struct url url;
    struct error ignored;
    return !url_parse(text, &url, &ignored) && (url.scheme == URL_TCP || url.scheme == URL_TLS);
}
