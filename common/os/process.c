/* Child processes, on POSIX. */
#include "process.h"

#include "clock.h"
#include "socket.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

int process_start_shell(process_id *child, const char *const *words, const int *descriptors,
                        int count) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, ignorable;
    sigemptyset(&none);
    sigemptyset(&ignorable);
    sigaddset(&ignorable, SIGTERM);
    sigaddset(&ignorable, SIGTTIN);
    sigaddset(&ignorable, SIGTTOU);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignorable);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    /* Copies with higher numbers, so that none is overwritten before its turn. */
    int copies[MAX_SHELL_DESCRIPTORS], made = 0, problem = 0;
    for (; made < count && !problem; made++) {
        copies[made] = fcntl(descriptors[made], F_DUPFD_CLOEXEC, count);
        problem = copies[made] < 0 ? errno
                                   : posix_spawn_file_actions_adddup2(&actions, copies[made], made);
    }
    if (!problem)
        problem = posix_spawn(child, "/bin/sh", &actions, &attributes, (char **)words, environ);
    while (made)
        descriptor_close(copies[--made]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

void process_await_end(process_id child, uint64_t deadline) {
    siginfo_t end = {0};
    while (!waitid(P_PID, (id_t)child, &end, WEXITED | WNOHANG | WNOWAIT) && !end.si_pid &&
           clock_now() < deadline)
        clock_sleep_until(clock_now() + MILLISECOND);
}

int process_reap(process_id *child) {
    int status = 0;
    pid_t found = waitpid(*child, &status, WNOHANG);
    if (found)
        *child = 0;
    return found > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void process_terminate(process_id child) {
    kill(-child, SIGTERM);
    kill(-child, SIGCONT);
}

static int read_unload_count(struct dl_phdr_info *library, size_t size, void *count) {
    *(uint64_t *)count = library->dlpi_subs;
    return 1;
}

uint64_t process_unload_count(void) {
    uint64_t count = 0;
    dl_iterate_phdr(read_unload_count, &count);
    return count;
}
