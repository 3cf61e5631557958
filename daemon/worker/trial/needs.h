/* What a driver might need and the sandbox keeps from it. Each is one line of the configuration. */
#pragma once

#include "protocol/wire/message.h"

#define MAX_NEEDS 1024

enum need_kind { NEED_READ, NEED_WRITE, NEED_CALL, NEED_VARIABLE };

struct need {
    enum need_kind kind;
    char *name; /* a path, a system call, or NAME=VALUE */
    bool granted;
};

struct needs {
    struct need items[MAX_NEEDS];
    size_t count;
};

/* Copies `name` and grants it, unless it is there already or the list is full. */
void needs_add(struct needs *needs, enum need_kind kind, const char *name);
/* `usual` and then those of this kind that are granted, in memory that is never freed. */
struct strs needs_widen(const struct needs *needs, enum need_kind kind, struct strs usual);
/* Words the granted ones for a person, without any variable's value. Returns their number. */
size_t needs_describe(const struct needs *needs, struct buffer *refused, struct buffer *lines);
