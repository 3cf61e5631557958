/* Shows the checker's findings, for `run` and for a program under `exec`. */
#include "checking.h"

#include "common/os/path.h"
#include "common/os/process.h"
#include "protocol/wire/bounds.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_NOT_FOUND 127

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
    FILE *log;
    size_t findings;
    bool sampled;
};

static void show_line(struct tally *tally, const char *line) {
    bool is_note = !strncmp(line, "sampled: ", strlen("sampled: "));
    if (!is_note || !tally->sampled) {
        cli_put_text(stderr, line, true);
        fputc('\n', stderr);
    }
    tally->findings += !is_note && *line != ' ';
    tally->sampled |= is_note;
}

/* The library appends whole entries, whose further lines are indented. */
static void show_log(void *argument) {
    struct tally *tally = argument;
    struct buffer text = {0};
    fseek(tally->log, 0, SEEK_CUR); /* forgets the end that it has seen */
    buffer_read_stream(&text, tally->log, SIZE_MAX / 8);
    char *rest = *buffer_text(&text) ? text.data : NULL;
    while (rest && *rest)
        show_line(tally, strsep(&rest, "\n"));
    buffer_release(&text);
}

static int follow(char **argv, FILE *log) {
    struct tally tally = {log};
    int status = 0, problem = process_follow(argv, show_log, &tally, &status);
    if (problem) {
        cli_note("cannot run %s: %s", argv[0], strerror(problem));
        return EXIT_NOT_FOUND;
    }
    cli_note("the checker found %zu fault%s%s", tally.findings, tally.findings == 1 ? "" : "s",
             tally.sampled ? " in what it sampled" : "");
    return status ? status : tally.findings > 0;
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
    char path[PATH_MAX];
    FILE *log = path_open_scratch();
    int status =
        !log || !path_of_scratch(log, path, sizeof path) || setenv("CLSERVE_CHECK", mode, 1) ||
                setenv("CLSERVE_CHECK_LOG", path, 1)
            ? cli_report(fail(CLS_E_SYSTEM, "cannot collect findings: %s", strerror(errno)))
            : follow(argv, log);
    if (log)
        fclose(log);
    return status;
}
