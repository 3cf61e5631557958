/* Shows the checker's findings, for `run` and for a program under `exec`. */
#include "checking.h"

#include "protocol/wire/bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_EVERY_MS 50
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

const char *check_parse_mode(const char *value) {
    if (value && strcmp(value, "all") != 0)
        cli_usage_error("--check takes no value, or =all, not \"%s\"", value);
    return value ? "all" : "1";
}

void check_print_findings(cls_session *session) {
    static size_t printed;
    fflush(stdout);
    for (const cls_finding *finding; (finding = cls_check_finding(session, printed)); printed++)
        cli_put_text(stderr, finding->text, true);
}

struct tally {
    size_t findings;
    bool sampled;
};

/* The library appends whole entries, whose further lines are indented. */
static void show_log(FILE *log, struct tally *tally) {
    char *line = NULL;
    clearerr(log);
    for (size_t room = 0; getline(&line, &room, log) > 0;) {
        bool is_note = !strncmp(line, "sampled: ", strlen("sampled: "));
        if (!is_note || !tally->sampled)
            cli_put_text(stderr, line, true);
        tally->findings += !is_note && *line != ' ';
        tally->sampled |= is_note;
    }
    free(line);
}

static pid_t child;

static void pass_on(int signal) {
    kill(child, signal);
}

static int follow(char **argv, FILE *log) {
    int status = 0, problem = posix_spawnp(&child, argv[0], NULL, NULL, argv, environ);
    if (problem) {
        cli_note("cannot run %s: %s", argv[0], strerror(problem));
        return EXIT_NOT_FOUND;
    }
    signal(SIGINT, pass_on);
    signal(SIGTERM, pass_on);
    struct tally tally = {0};
    for (bool running = true; running; show_log(log, &tally))
        if ((running = !waitpid(child, &status, WNOHANG)))
            poll(NULL, 0, LOOK_EVERY_MS);
    cli_note("the checker found %zu fault%s%s", tally.findings, tally.findings == 1 ? "" : "s",
             tally.sampled ? " in what it sampled" : "");
    if (WIFSIGNALED(status))
        return EXIT_SIGNALLED + WTERMSIG(status);
    return WEXITSTATUS(status) ? WEXITSTATUS(status) : tally.findings > 0;
}

/* A program that finds no device may well exit with 0, which would pass for a clean check. */
static bool finds_a_checker(void) {
    struct daemons daemons;
    bool found = false;
    cli_connect_options.flags |= CLS_CONNECT_CHECK;
    cli_report(daemons_ask(&daemons, &cli_connect_options));
    for (size_t i = 0; i < daemons.list.count; i++)
        found |= daemons.items[i].devices != NULL;
    for (size_t i = 0; !found && i < daemons.list.count; i++)
        cli_note("%s", daemons.items[i].failure.text);
    daemons_release(&daemons);
    return found;
}

int check_exec(char **argv, const char *mode) {
    if (!finds_a_checker())
        return EXIT_FAILED;
    /* By this name the program's own children reach the log too, and nothing is left behind. */
    char path[64];
    int fd = memfd_create("clserve-findings", MFD_CLOEXEC);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), fd);
    int status =
        !log || access(path, W_OK) || setenv("CLSERVE_CHECK", mode, 1) ||
                setenv("CLSERVE_CHECK_LOG", path, 1)
            ? cli_report(fail(CLS_E_SYSTEM, "cannot collect findings: %s", strerror(errno)))
            : follow(argv, log);
    if (log)
        fclose(log);
    return status;
}
