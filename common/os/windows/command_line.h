/* Windows passes a program one line of text, which its C library splits. */
#pragma once

#include "common/base/buffer.h"

/* Appends each of the words, which end in NULL, so that it is split off unchanged. */
void command_line_add(struct buffer *line, const char *const *words);
/* Finds the line's program as PATH says, and never in the current folder unless the line names
 * that. Returns its path, which the caller frees, or NULL with errno set. It refuses a batch file,
 * whose arguments cmd.exe would read as commands. */
wchar_t *command_line_program(const char *line);
