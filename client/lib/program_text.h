/* A program's source as it was sent, which its kernels share and read when they need to. */
#pragma once

#include "client/core/core.h"

struct program_text;

/* NULL sets the thread's error. */
struct program_text *program_text_create(struct bytes source, const char *options,
                                         field_list_header headers);
struct program_text *program_text_hold(struct program_text *text);
void program_text_drop(struct program_text *text);

/* As preprocess gives it for these `extensions`, or NULL if that fails. Lives as long as `text`. */
const char *program_text_expanded(struct program_text *text, const char *extensions);
