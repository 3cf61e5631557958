/* A command's start, its console and Ctrl-C, on Windows. */
#include "common/os/console.h"

#include "common/base/allocate.h"
#include "common/os/terminal.h"
#include "win32.h"

#include <fcntl.h>
#include <pthread.h>
#include <shellapi.h>

static UINT usual_code_page;

static struct {
    pthread_mutex_t lock;
    void (*clean_up)(void *);
    void *argument;
} watch;

static void restore_console(void) {
    SetConsoleOutputCP(usual_code_page);
}

/* The lock stays held, so that the main thread cannot go on to another ending. */
static BOOL WINAPI end_on_event(DWORD event) {
    pthread_mutex_lock(&watch.lock);
    if (watch.clean_up)
        watch.clean_up(watch.argument);
    fflush(stderr);
    restore_console();
    return FALSE;
}

static void enable_escapes(DWORD stream) {
    DWORD mode;
    if (GetConsoleMode(GetStdHandle(stream), &mode))
        SetConsoleMode(GetStdHandle(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

void console_begin(int *argc, char ***argv) {
    wchar_t **wide = allocated(CommandLineToArgvW(GetCommandLineW(), argc));
    *argv = allocate(((size_t)*argc + 1) * sizeof **argv);
    for (int i = 0; i < *argc; i++)
        (*argv)[i] = allocated(win32_narrow(wide[i]));
    LocalFree(wide);

    /* What is typed stays text, so that Ctrl-Z ends it. */
    if (!isatty(STDIN_FILENO))
        _setmode(STDIN_FILENO, _O_BINARY);
    _setmode(STDOUT_FILENO, _O_BINARY);
    _setmode(STDERR_FILENO, _O_BINARY);
    enable_escapes(STD_OUTPUT_HANDLE);
    enable_escapes(STD_ERROR_HANDLE);
    usual_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
    SetConsoleCtrlHandler(end_on_event, TRUE);
}

void console_watch(void (*clean_up)(void *), void *argument) {
    pthread_mutex_lock(&watch.lock);
    watch.clean_up = clean_up;
    watch.argument = argument;
    pthread_mutex_unlock(&watch.lock);
}

void console_unwatch(void) {
    console_watch(NULL, NULL);
}

void terminal_measure(unsigned *rows, unsigned *columns) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(GetStdHandle(STD_OUTPUT_HANDLE), &screen))
        return;
    *rows = (unsigned)(screen.srWindow.Bottom - screen.srWindow.Top + 1);
    *columns = (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1);
}
