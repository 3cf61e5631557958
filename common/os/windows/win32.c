/* Converts text, errors and times between Windows and the rest. */
#include "win32.h"

#include "common/base/macros.h"
#include "common/os/clock.h"

wchar_t *win32_widen(const char *text) {
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count ? calloc((size_t)count, sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    else
        errno = count ? ENOMEM : EILSEQ;
    return wide;
}

char *win32_narrow(const wchar_t *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = malloc((size_t)size);
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

/* clang-format off */
#define PROBLEMS(X)                                                                                \
    X(E2BIG) X(EACCES) X(EADDRINUSE) X(EADDRNOTAVAIL) X(EAFNOSUPPORT) X(EAGAIN) X(EBADF) X(EBUSY)  \
    X(ECONNABORTED) X(ECONNREFUSED) X(ECONNRESET) X(EEXIST) X(EHOSTUNREACH) X(EINVAL) X(EISDIR)    \
    X(ELOOP) X(EMFILE) X(EMSGSIZE) X(ENAMETOOLONG) X(ENETDOWN) X(ENETUNREACH) X(ENOBUFS) X(ENOENT) \
    X(ENOMEM) X(ENOSPC) X(ENOTCONN) X(ENOTDIR) X(ENOTSUP) X(EPERM) X(EPIPE) X(EPROTO) X(EROFS)     \
    X(ETIMEDOUT) X(EXDEV)
/* clang-format on */

static const struct {
    int problem, in_libuv;
} problems[] = {
#define ROW(name) {name, UV_##name},
    PROBLEMS(ROW)
#undef ROW
};

static int problem_from_libuv(ssize_t result) {
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        if (problems[i].in_libuv == result)
            return problems[i].problem;
    return EIO;
}

int win32_problem(DWORD code) {
    switch (code) {
    case WSAENETRESET: /* the probes of an idle connection have gone unanswered */
        return ETIMEDOUT;
    case WSAENETDOWN:
        return ENETDOWN;
    case ERROR_BAD_EXE_FORMAT:
        return ENOEXEC;
    default:
        return problem_from_libuv(uv_translate_sys_error((int)code));
    }
}

bool win32_check(BOOL result) {
    if (!result)
        errno = win32_problem(GetLastError());
    return result;
}

bool win32_check_uv(ssize_t result) {
    if (result < 0)
        errno = problem_from_libuv(result);
    return result >= 0;
}

#undef strerror
char *windows_strerror(int problem) {
    for (size_t i = 0; problem >= EADDRINUSE && i < COUNT_OF(problems); i++)
        if (problems[i].problem == problem)
            return (char *)uv_strerror(problems[i].in_libuv);
    return strerror(problem);
}

DWORD win32_timeout(uint64_t deadline) {
    return deadline == NEVER ? INFINITE : (DWORD)clock_poll_timeout(deadline);
}

HMODULE win32_own_module(void) {
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const void *)problems, &module);
    return module;
}
