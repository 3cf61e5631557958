/* The `descr` of a .npy header, which is a dtype as a Python literal. */
#pragma once

#include "data.h"

/* Reads Python literals. A fault sets `bad`, after which nothing matches. */
struct python_text {
    const char *at;
    bool bad;
};

bool python_consume(struct python_text *text, const char *word);
void python_expect(struct python_text *text, const char *word);
/* Whether another item comes before `close`. */
bool python_more(struct python_text *text, const char *close);
/* Keeps as much of the string as fits. */
void python_take_string(struct python_text *text, char *out, size_t room);
/* Returns how many numbers the tuple has, and keeps the first CLS_MAX_DIMS. */
size_t python_take_shape(struct python_text *text, uint64_t shape[CLS_MAX_DIMS]);

/* Zeroed, it is empty. */
struct descr {
    cls_dtype dtype;
    struct buffer fields; /* of cls_field, whose names it owns */
    struct buffer swaps;  /* the big-endian numbers in one element */
};

/* Release `descr` whether or not this succeeds. A syntax error only sets text->bad. */
cls_status descr_take(struct descr *descr, struct python_text *text);
void descr_release(struct descr *descr);
/* Converts the elements between the descr's byte order and this machine's. */
void descr_swap(const struct descr *descr, struct data *data);
/* The descr of a record with these fields, for the caller to free. NULL if there are none, or
 * some overlap. */
char *descr_from_fields(const cls_field *fields, size_t count, size_t record_size);
