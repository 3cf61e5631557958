/* The terminal, and POSIX job control. */
#include "common/os/terminal.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

const bool terminal_is_lent_on_request = true;

void terminal_measure(unsigned *rows, unsigned *columns) {
    struct winsize window = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) || !window.ws_row || !window.ws_col)
        return;
    *rows = window.ws_row;
    *columns = window.ws_col;
}

/* Several children may want it at once. */
static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;

static void hand_to(int fd, pid_t group) {
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stop, &before);
    tcsetpgrp(fd, group);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool terminal_lend(struct terminal_loan *loan, process_id child) {
    pthread_mutex_lock(&lending);
    loan->fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    loan->is_lent = loan->fd >= 0 && tcgetpgrp(loan->fd) == getpgrp();
    if (loan->is_lent) {
        hand_to(loan->fd, child);
        kill(-child, SIGCONT);
        loan->is_wanted = false;
    } else if (loan->fd >= 0) {
        close(loan->fd);
    }
    pthread_mutex_unlock(&lending);
    return loan->is_lent;
}

void terminal_take_back(struct terminal_loan *loan, process_id child) {
    if (!loan->is_lent)
        return;
    if (tcgetpgrp(loan->fd) == child)
        hand_to(loan->fd, getpgrp());
    close(loan->fd);
    loan->is_lent = false;
    siginfo_t end = {0};
    waitid(P_PID, (id_t)child, &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_code == CLD_KILLED && end.si_status == SIGINT)
        kill(0, SIGINT);
}

void terminal_watch(struct terminal_loan *loan, process_id child) {
    siginfo_t stop = {0};
    waitid(P_PID, (id_t)child, &stop, WSTOPPED | WNOHANG);
    if (!stop.si_pid)
        return;
    bool was_suspended = loan->is_lent && stop.si_status == SIGTSTP;
    terminal_take_back(loan, child);
    if (was_suspended)
        kill(0, SIGTSTP);
    loan->is_wanted = true;
}
