/* Keeps text that a peer chose from being anything but text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

/* Replaces with '?' each byte that is not part of valid UTF-8. */
void text_repair(char *text, size_t size);
/* The same, and control characters too, so that the text is safe in a log or on a terminal.
 * With `keep_lines`, newlines and tabs stay. */
void text_clean(char *text, size_t size, bool keep_lines);

struct size_text {
    char text[48];
};
/* "1536 bytes (1.5 KiB)" */
struct size_text text_size(unsigned long long bytes);

struct date_text {
    char text[48];
};
/* "2026-03-02 09:15:00 UTC", from seconds since 1970. */
struct date_text text_date(long long seconds);
