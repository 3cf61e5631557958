/* Connect options, with their defaults. */
#include "settings.h"

#include "common/base/text.h"
#include "common/os/clock.h"
#include "protocol/wire/checker.h"
#include "tokens.h"
#include "transport.h"
#include "url_list.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static char *given_or_variable(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return strdup(value ? value : "");
}

bool settings_ask_for_checker(void) {
    const char *mode = getenv("CLSERVE_CHECK");
    return mode && *mode && strcmp(mode, "0") != 0;
}

/* Applies CLSERVE_CHECK, and makes a request for the checker a request for its device. */
static void check_settle(cls_connect_options *options) {
    if (settings_ask_for_checker())
        options->flags |= CLS_CONNECT_CHECK;
    if (options->flags & CLS_CONNECT_CHECK)
        options->device = CHECKER_NAME;
}

cls_status settings_init(struct settings *settings, const cls_connect_options *given) {
    cls_connect_options *options = &settings->options;
    settings->attendance = NULL;
    cls_status status = options_read(options, sizeof *options, given);
    check_settle(options);
    options->url = options->url && *options->url ? strdup(options->url) : transport_default_url();
    char *token = NULL;
    if (!status && options->url && !(status = url_refuse_list(options->url)))
        status = token_choose(options->token, options->url, true, &token);
    options->token = token;
    options->device = given_or_variable(options->device, "CLSERVE_DEVICE");
    const char *ring = getenv("CLSERVE_RING");
    if (ring && !strcmp(ring, "0"))
        options->flags |= CLS_CONNECT_NO_RING;
    if (status || (status = flags_check(options->flags, CLS_CONNECT_ALL_USERS)))
        return status;
    if (!(options->timeout >= 0 && options->wait >= 0))
        return fail(CLS_E_INVALID, "`timeout` and `wait` must be 0 or a number of seconds");
    return options->url && options->token && options->device ? CLS_OK : fail_no_memory();
}

void settings_release(struct settings *settings) {
    free((char *)settings->options.url);
    free((char *)settings->options.token);
    free((char *)settings->options.device);
}

uint64_t settings_deadline(const struct settings *settings) {
    return settings->options.timeout ? clock_after(settings->options.timeout) : NEVER;
}

bool settings_are_attended(const struct settings *settings) {
    return !settings->attendance || clock_now() < settings->attendance->until;
}

bool settings_are_cancelled(const struct settings *settings) {
    return settings->attendance && settings->attendance->is_cancelled;
}

void settings_notify(const struct settings *settings, const char *format, ...) {
    char text[sizeof thread_error()->text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_clean(text, strlen(text), true);
    if (settings->options.on_notice)
        settings->options.on_notice(text, settings->options.user_data);
    else
        fprintf(stderr, "clserve: %s\n", text);
}
