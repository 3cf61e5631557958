/* The daemon's log. */
#include "log.h"

#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

static enum log_level threshold = LEVEL_INFO;

const char *log_level_name(enum log_level level) {
    static const char *const names[] = {"error", "warning", "info", "debug", "trace"};
    return names[level];
}

void log_set_level(enum log_level level) {
    threshold = level;
}

static bool goes_to_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    char own[48];
    if (!stream || fstat(STDERR_FILENO, &file))
        return false;
    snprintf(own, sizeof own, "%llu:%llu", (unsigned long long)file.st_dev,
             (unsigned long long)file.st_ino);
    return !strcmp(stream, own);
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
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG, LOG_DEBUG};
    if (goes_to_journal())
        fprintf(stderr, "<%d>%s\n", priorities[level], text);
    else
        fprintf(stderr, "clserved: %s: %s\n", log_level_name(level), text);
}
