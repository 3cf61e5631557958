/* What POSIX and glibc have and Windows's C library lacks, or has only for the ANSI code page.
 * Every file is compiled with this first. */
#pragma once

#include "common/os/portable/gnu.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* In UTF-8, a path of 260 characters can have three times as many bytes. */
#undef PATH_MAX
#define PATH_MAX 4096

/* Here GCC takes the format `printf` for that of msvcrt.dll, which knows no %zu. */
#ifndef __clang__
#define format(kind, text, first) format(gnu_printf, text, first)
#define __printf__ gnu_printf
#endif

/* These take and give UTF-8. A file's bytes pass unchanged, and no child inherits it. */
FILE *windows_fopen(const char *path, const char *mode);
char *realpath(const char *path, char *real);
/* It sees what any part of the process has set. The text is never freed. */
char *windows_getenv(const char *name);
int setenv(const char *name, const char *value, int overwrite);
int unsetenv(const char *name);
char *windows_program_name(void);
/* It knows the errors of sockets too. */
char *windows_strerror(int problem);
/* It is false for NUL. */
int windows_isatty(int fd);

#define fopen windows_fopen
#define getenv windows_getenv
#define program_invocation_short_name windows_program_name()
#define strerror windows_strerror
#define isatty windows_isatty
#define aligned_alloc(alignment, size) _aligned_malloc(size, alignment)

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);
char *stpcpy(char *to, const char *from);
char *strcasestr(const char *text, const char *wanted);
char *strndup(const char *text, size_t limit);
char *strsep(char **rest, const char *separators);
