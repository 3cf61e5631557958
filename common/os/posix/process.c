/* Child processes, on POSIX. */
#include "common/os/process.h"

#include "common/base/buffer.h"
#include "common/base/macros.h"
#include "common/os/clock.h"
#include "common/os/network.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLLOWING_TICK (50 * MILLISECOND)
#define EXIT_SIGNALLED 128

/* The watcher reads the lifeline on 3. If the program goes before it has written a line there, the
 * command is stopped. If it goes later, the watcher empties the command's output on 4, so that
 * ssh's far end sees only the end of its input, and can tell that from a lost link. */
#define WATCHER                                                                                    \
    "{ read -r _ || { kill 0; exit; }; read -r _; exec cat <&4; } <&3 >/dev/null 2>&1 &\n"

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
    while (made--)
        if (copies[made] >= 0)
            close(copies[made]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

static int start_watched(process_id *child, const char *command, const char *const *arguments,
                         const int descriptors[5]) {
    struct buffer script = {0}, words = {0};
    buffer_printf(&script, WATCHER "exec 3<&- 4<&-\nexec %s \"$@\"", command);
    const char *shell[] = {"sh", "-c", buffer_text(&script), "sh"};
    buffer_append(&words, shell, sizeof shell);
    do
        buffer_append(&words, arguments, sizeof *arguments);
    while (*arguments++);
    int problem = script.failed || words.failed
                      ? ENOMEM
                      : process_start_shell(child, (void *)words.data, descriptors, 5);
    buffer_release(&script);
    buffer_release(&words);
    return problem;
}

int process_start_command(process_id *child, const char *command, const char *const *arguments,
                          struct process_streams *streams) {
    int *own[] = {&streams->input, &streams->output, &streams->messages, &streams->lifeline};
    int given[] = {-1, -1, -1, -1, -1}, problem = 0;
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        *own[i] = -1;
        if (!problem)
            problem = network_pair_for_child(own[i], &given[i]);
    }
    given[4] = network_socket_of(streams->output);
    if (!problem)
        problem = start_watched(child, command, arguments, given);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (given[i] >= 0)
            close(given[i]);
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

int process_replace(char **argv) {
    execvp(argv[0], argv);
    return errno;
}

static pid_t followed;

static void pass_on(int signal) {
    kill(followed, signal);
}

int process_follow(char **argv, void (*tick)(void *), void *argument, int *status) {
    int end = 0, problem = posix_spawnp(&followed, argv[0], NULL, NULL, argv, environ);
    if (problem)
        return problem;
    signal(SIGINT, pass_on);
    signal(SIGTERM, pass_on);
    for (bool running = true; running; tick(argument))
        if ((running = !waitpid(followed, &end, WNOHANG)))
            clock_sleep_until(clock_now() + FOLLOWING_TICK);
    *status = WIFSIGNALED(end) ? EXIT_SIGNALLED + WTERMSIG(end) : WEXITSTATUS(end);
    return 0;
}
