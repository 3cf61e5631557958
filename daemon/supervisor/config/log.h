/* The daemon's log: one line for each message, on stderr. */
#pragma once

enum log_level { LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO, LEVEL_DEBUG, LEVEL_TRACE };

const char *log_level_name(enum log_level level);
void log_set_level(enum log_level level);
/* Control characters are replaced, so text from clients is safe to pass. */
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
