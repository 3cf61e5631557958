/* What the files for Windows share. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* The caller frees these. NULL with errno set. */
wchar_t *win32_widen(const char *text);
char *win32_narrow(const wchar_t *text);

/* The errno value for an error of Windows, or of its sockets. */
int win32_problem(DWORD code);
/* Sets errno from GetLastError unless `result` is true. Returns that. */
bool win32_check(BOOL result);
/* Sets errno if a result of libuv's is an error. Returns whether it is none. */
bool win32_check_uv(ssize_t result);
/* A deadline as the calls that wait want it. */
DWORD win32_timeout(uint64_t deadline);
/* The program or library that holds this code. From now on it is never unloaded. */
HMODULE win32_own_module(void);
