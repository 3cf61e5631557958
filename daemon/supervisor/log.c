/* The daemon's log. */
#include "log.h"

#include "protocol/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static enum log_level threshold = LEVEL_INFO;

const char *log_level_name(enum log_level level) {
    static const char *const names[] = {"error", "warning", "info", "debug", "trace"};
    return names[level];
}

void log_set_level(enum log_level level) {
    threshold = level;
}

void log_line(enum log_level level, const char *format, ...) {
    if (level > threshold)
        return;
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_clean(text, strlen(text), false);
    fprintf(stderr, "clserved: %s: %s\n", log_level_name(level), text);
}
