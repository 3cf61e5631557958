/* Asks several daemons for their devices, each on a thread of its own. */
#include "daemons.h"

#include "common/base/text.h"
#include "tokens.h"
#include "transport.h"

#include <stdlib.h>

/* A host that hangs holds up the others' devices for this long. */
#define ANSWER_SECONDS 10
#define SSH_ANSWER_SECONDS 120 /* someone may be typing a password */

static void *ask(void *argument) {
    struct daemon *daemon = argument;
    if (cls_devices_list(&daemon->options, &daemon->devices))
        daemon->failure = *thread_error();
    return NULL;
}

static cls_status prepare(struct daemons *daemons, size_t index,
                          const cls_connect_options *options) {
    struct daemon *daemon = &daemons->items[index];
    const char *url = daemons->list.urls[index];
    size_t token_takers = 0;
    for (size_t i = 0; i < daemons->list.count; i++)
        token_takers += url_needs_token(daemons->list.urls[i]);
    char *token;
    cls_status status = token_choose(options->token, url, token_takers == 1, &token);
    daemon->options = *options;
    daemon->options.url = url;
    daemon->options.token = token;
    if (daemons->is_list && !options->timeout)
        daemon->options.timeout =
            text_starts_with(url, "ssh://") ? SSH_ANSWER_SECONDS : ANSWER_SECONDS;
    return status;
}

static void ask_all(struct daemons *daemons, const cls_connect_options *options) {
    pthread_t threads[MAX_LISTED_URLS];
    size_t started = 0, count = daemons->list.count;
    for (size_t i = 0; i < count; i++) {
        struct daemon *daemon = &daemons->items[i];
        bool is_last = i == count - 1;
        if (prepare(daemons, i, options))
            daemon->failure = *thread_error();
        else if (!is_last && !thread_start(&threads[started], ask, daemon))
            started++;
        else
            ask(daemon);
    }
    while (started)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; daemons->is_list && i < count; i++)
        if (!daemons->items[i].devices)
            error_prefix(&daemons->items[i].failure, "leaving out %s", daemons->list.urls[i]);
}

cls_status daemons_ask(struct daemons *daemons, const cls_connect_options *options) {
    *daemons = (struct daemons){0};
    char *text = options->url && *options->url ? strdup(options->url) : transport_default_url();
    if (!text)
        return fail_no_memory();
    daemons->is_list = url_is_list(text);
    cls_status status = url_list_parse(&daemons->list, text);
    free(text);
    if (!status && !(daemons->items = calloc(daemons->list.count + 1, sizeof *daemons->items)))
        status = fail_no_memory();
    if (status)
        url_list_release(&daemons->list);
    else
        ask_all(daemons, options);
    return status;
}

void daemons_release(struct daemons *daemons) {
    for (size_t i = 0; i < daemons->list.count; i++) {
        cls_devices_destroy(daemons->items[i].devices);
        free((char *)daemons->items[i].options.token);
    }
    free(daemons->items);
    url_list_release(&daemons->list);
}
