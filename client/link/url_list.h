/* Lists of daemons, such as "tls://a,ssh://b,local". */
#pragma once

#include "base.h"

#define MAX_LISTED_URLS 64
/* In a list, this stands for the machine's own drivers. */
#define LOCAL_DRIVERS "local"

/* Zeroed, it is empty. */
struct url_list {
    char *urls[MAX_LISTED_URLS]; /* in their order, each daemon once */
    size_t count;
    bool has_local;
};

/* A comma in a socket's path makes no list, unless a URL or "local" follows it and no file has the
 * whole path. "local" alone is a list. */
bool url_is_list(const char *text);
/* For what can use only one daemon. */
cls_status url_refuse_list(const char *text);
/* Release the list whether or not this succeeds. */
cls_status url_list_parse(struct url_list *list, const char *text);
void url_list_release(struct url_list *list);

/* Whether both are URLs, and spell one address: "tls://GPU/" and "tls://gpu:7421" do. */
bool url_is_same_as(const char *text, const char *other);
/* Whether it is a URL whose daemon is sent a token. */
bool url_needs_token(const char *text);
