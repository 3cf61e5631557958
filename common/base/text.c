/* Keeps text that a peer chose from being anything but text. */
#include "text.h"

#include <stdio.h>
#include <time.h>

/* The length of the UTF-8 sequence at `at`, or 0 if it is not valid. */
static size_t sequence_length(const unsigned char *at, size_t left) {
    if (at[0] < 0x80)
        return 1;
    size_t length = 2;
    if (at[0] >= 0xf0)
        length = 4;
    else if (at[0] >= 0xe0)
        length = 3;
    if (at[0] < 0xc2 || at[0] > 0xf4 || length > left)
        return 0;
    unsigned point = at[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    static const unsigned lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point < lowest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

void text_repair(char *text, size_t size) {
    for (size_t i = 0; i < size;) {
        size_t length = sequence_length((unsigned char *)text + i, size - i);
        if (!length)
            text[i++] = '?';
        i += length;
    }
}

void text_clean(char *text, size_t size, bool keep_lines) {
    text_repair(text, size);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (keep_lines && (byte == '\n' || byte == '\t'))
            continue;
        if (byte < 0x20 || byte == 0x7f)
            text[i] = '?';
        else if (byte == 0xc2 && (unsigned char)text[i + 1] < 0xa0) /* the C1 controls */
            text[i] = text[i + 1] = '?';
    }
}

struct size_text text_size(unsigned long long bytes) {
    struct size_text out;
    static const char units[] = "KMGTPE";
    double scaled = (double)bytes / 1024;
    int unit = 0;
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    if (bytes < 1024)
        snprintf(out.text, sizeof out.text, "%llu bytes", bytes);
    else
        snprintf(out.text, sizeof out.text, "%llu bytes (%.1f %ciB)", bytes, scaled, units[unit]);
    return out;
}

struct date_text text_date(long long seconds) {
    struct date_text date = {""};
    struct tm parts;
    if (gmtime_r(&(time_t){seconds}, &parts))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S UTC", &parts);
    return date;
}
