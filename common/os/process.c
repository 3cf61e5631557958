/* Child processes, on POSIX. */
#include "process.h"

#include "clock.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

int process_start_shell(process_id *child, const char *const *words, int data, int messages) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int problem =
        posix_spawn_file_actions_adddup2(&actions, data, STDIN_FILENO) ||
                posix_spawn_file_actions_adddup2(&actions, data, STDOUT_FILENO) ||
                posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO)
            ? ENOMEM
            : posix_spawn(child, "/bin/sh", &actions, &attributes, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

int process_reap(process_id *child, uint64_t deadline) {
    int status = 0;
    pid_t found;
    while (!(found = waitpid(*child, &status, WNOHANG)) && clock_now() < deadline)
        clock_sleep_until(clock_now() + MILLISECOND);
    if (found)
        *child = 0;
    return found > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void process_terminate(process_id child) {
    kill(child, SIGTERM);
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
