/* A list of what was looked at, what is wrong with it, and the fix. */
#include "survey.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void verdicts_add(struct verdicts *verdicts, const char *stage, const char *state,
                  const char *format, ...) {
    char *text, *fix = strdup("");
    va_list args;
    va_start(args, format);
    if (fix && verdicts->count < MAX_VERDICTS && vasprintf(&text, format, args) >= 0)
        verdicts->items[verdicts->count++] = (struct msg_verdict){stage, state, text, fix};
    else
        free(fix);
    va_end(args);
}

void verdicts_advise(struct verdicts *verdicts, const char *format, ...) {
    char *fix;
    va_list args;
    va_start(args, format);
    if (verdicts->count && vasprintf(&fix, format, args) >= 0) {
        free((char *)verdicts->items[verdicts->count - 1].fix);
        verdicts->items[verdicts->count - 1].fix = fix;
    }
    va_end(args);
}

const struct msg_verdict *verdicts_first_broken(const struct verdicts *verdicts) {
    for (size_t i = 0; i < verdicts->count; i++)
        if (!strcmp(verdicts->items[i].state, STATE_BROKEN))
            return &verdicts->items[i];
    return NULL;
}

void verdicts_release(struct verdicts *verdicts) {
    for (; verdicts->count; verdicts->count--) {
        free((char *)verdicts->items[verdicts->count - 1].text);
        free((char *)verdicts->items[verdicts->count - 1].fix);
    }
}
