/* clserve-bench: measures every side in turn, several times over, and prints the speed table. */
#include "bench.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_COLUMNS 12
#define MAX_ROUNDS 15
#define MAX_VARIABLES 4
#define MAX_BULK_MIB 4096

static const char usage[] =
    "usage: clserve-bench [OPTION]...\n"
    "Compares the daemon at CLSERVE_URL with native OpenCL on the same device.\n"
    "  --native LIBRARY  load only this driver for the native side\n"
    "  --icd LIBRARY     also measure this ICD, against native\n"
    "  --local URL       also measure the daemon at this UNIX socket, against native\n"
    "  --remote URL      also measure this address, against a bare TCP socket on loopback,\n"
    "                    or for ssh:// against a bare ssh pipe to this program on that host\n"
    "  --env NAME=VALUE  set this for the latest --icd or --remote alone\n"
    "  --rounds N        measure each side this often; default 3\n"
    "  --repeats N       of a small operation in a round; default 5000\n"
    "  --bulk MIB        the size of a bulk transfer; default 256\n"
    "  --quick           small sizes, to see that it works\n";

static const struct {
    const char *name, *unit;
} rows[ROW_COUNT] = {
    [ROW_LAUNCH] = {"Launch and wait, median", "us"},
    [ROW_LAUNCH_P99] = {"Launch and wait, p99", "us"},
    [ROW_SMALL_JOB] = {"Upload 4 KiB, launch, download", "us"},
    [ROW_PIPELINED] = {"Pipelined launches", "k/s"},
    [ROW_UPLOAD] = {"Upload of malloc memory", "GB/s"},
    [ROW_DOWNLOAD] = {"Download to malloc memory", "GB/s"},
    [ROW_PINNED_UPLOAD] = {"Upload of a shared array (native: pinned)", "GB/s"},
    [ROW_PINNED_DOWNLOAD] = {"Download to a shared array (native: pinned)", "GB/s"},
    [ROW_FIRST_RESULT] = {"Connect to first result", "ms"},
};

struct column {
    const struct side *side; /* NULL: a bare socket, or with `where` a bare ssh pipe */
    const char *where, *name;
    const struct column *base; /* what it is compared with, or NULL */
    double samples[ROW_COUNT][MAX_ROUNDS], value[ROW_COUNT];
    char device[128];
    char *variables[MAX_VARIABLES];
    size_t variable_count;
};

enum { CLSERVE, NATIVE, BARE };

static struct column columns[MAX_COLUMNS] = {
    [CLSERVE] = {&clserve_side, NULL, "clserve", &columns[NATIVE]},
    [NATIVE] = {&opencl_side, NULL, "Native"},
    [BARE] = {NULL, NULL, "Bare socket"}};
static size_t column_count = 3;

static void measure(struct column *column, const struct plan *plan, size_t round) {
    struct figures *figures =
        mmap(NULL, sizeof *figures, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = figures == MAP_FAILED ? -1 : fork();
    if (!child) {
        for (size_t i = 0; i < column->variable_count; i++)
            putenv(column->variables[i]);
        struct plan own = *plan;
        own.remote = !column->side || (column->base && !column->base->side);
        own.repeats = own.remote ? 1 + plan->repeats / 5 : plan->repeats;
        if (column->side)
            measure_side(column->side, column->where, &own, figures);
        else
            measure_socket(column->where, &own, figures);
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status)
        give_up("the measurement of %s failed", column->name);
    for (size_t row = 0; row < ROW_COUNT; row++)
        column->samples[row][round] = figures->value[row];
    memcpy(column->device, figures->device, sizeof column->device);
    munmap(figures, sizeof *figures);
}

static void print_row(const struct column *column, size_t row) {
    double base = column->base->value[row], value = column->value[row];
    printf("| %s | %.1f %s | %.1f %s | %.2f |\n", rows[row].name, base, rows[row].unit, value,
           rows[row].unit, value / base);
}

static void print_column(const struct column *column) {
    printf("\n%s on %s:\n\n| Work | %s | %s | Ratio |\n|---|---|---|---|\n", column->name,
           column->device, column->base->name, column->name);
    for (size_t row = 0; row < ROW_COUNT; row++) {
        bool is_measured_bare = row == ROW_LAUNCH || row == ROW_UPLOAD || row == ROW_DOWNLOAD;
        if (column->base->side || is_measured_bare)
            print_row(column, row);
    }
}

static void add_remote(const char *url) {
    const struct column *base = &columns[BARE];
    if (!strncmp(url, "ssh:", 4)) {
        base = &columns[column_count];
        columns[column_count++] = (struct column){NULL, url, "Bare ssh pipe"};
    }
    columns[column_count++] = (struct column){&clserve_side, url, url, base};
}

static _Noreturn void serve_echo(const char *sizes) {
    char *rest;
    struct plan plan = {.bulk_bytes = strtoul(sizes, &rest, 10)};
    plan.repeats = strtoul(rest + (*rest == ','), NULL, 10);
    echo(STDIN_FILENO, STDOUT_FILENO, &plan);
}

/* Returns the number of rounds. */
static size_t parse(int argc, char **argv, struct plan *plan) {
    static const struct option options[] = {{"native", required_argument, NULL, 'n'},
                                            {"icd", required_argument, NULL, 'i'},
                                            {"remote", required_argument, NULL, 'r'},
                                            {"rounds", required_argument, NULL, 'c'},
                                            {"bulk", required_argument, NULL, 'b'},
                                            {"echo", required_argument, NULL, 'e'},
                                            {"env", required_argument, NULL, 'v'},
                                            {"repeats", required_argument, NULL, 'p'},
                                            {"quick", no_argument, NULL, 'q'},
                                            {"local", required_argument, NULL, 'l'},
                                            {0}};
    size_t rounds = 3;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        struct column *latest = &columns[column_count - 1];
        if (option == 'v' && latest->side && latest->variable_count < MAX_VARIABLES)
            latest->variables[latest->variable_count++] = optarg;
        else if (option == 'p' && strtoul(optarg, NULL, 10))
            plan->repeats = strtoul(optarg, NULL, 10);
        else if (option == 'n')
            columns[NATIVE].where = optarg;
        else if (option == 'c')
            rounds = strtoul(optarg, NULL, 10);
        else if (option == 'q')
            *plan = (struct plan){.bulk_bytes = 4 << 20, .repeats = 100, .device = ""};
        else if (option == 'b' && strtoul(optarg, NULL, 10) - 1 < MAX_BULK_MIB)
            plan->bulk_bytes = strtoul(optarg, NULL, 10) << 20;
        else if (option == 'e')
            serve_echo(optarg);
        else if ((option == 'i' || option == 'l') && column_count < MAX_COLUMNS)
            columns[column_count++] = (struct column){option == 'i' ? &opencl_side : &clserve_side,
                                                      optarg, optarg, &columns[NATIVE]};
        else if (option == 'r' && column_count + 1 < MAX_COLUMNS)
            add_remote(optarg);
        else
            rounds = 0;
    }
    if (!rounds || rounds > MAX_ROUNDS || optind < argc) {
        fputs(usage, stderr);
        exit(2);
    }
    return rounds;
}

int main(int argc, char **argv) {
    struct plan plan = {.bulk_bytes = 256 << 20, .repeats = 5000, .device = ""};
    size_t rounds = parse(argc, argv, &plan);
    /* A first, small pass fills the compilers' caches and learns the device's name. */
    struct plan warm_up = {.bulk_bytes = 4096, .repeats = 2, .device = columns[CLSERVE].device};
    for (size_t i = 0; i < column_count; i++)
        measure(&columns[i], &warm_up, 0);
    plan.device = warm_up.device;
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < column_count; i++) {
            if (plan.repeats > 100)
                sleep(1); /* for the daemon to have a spare ready, and be quiet */
            measure(&columns[i], &plan, round);
            fprintf(stderr, "round %zu, %s: %.1f us, %.2f GB/s up, %.2f GB/s down\n", round + 1,
                    columns[i].name, columns[i].samples[ROW_LAUNCH][round],
                    columns[i].samples[ROW_UPLOAD][round], columns[i].samples[ROW_DOWNLOAD][round]);
        }
    }
    for (size_t i = 0; i < column_count; i++)
        for (size_t row = 0; row < ROW_COUNT; row++)
            columns[i].value[row] = quantile(columns[i].samples[row], rounds, 0.5);

    printf("Medians of %zu rounds; bulk transfers of %zu MiB; every result checked.\n", rounds,
           plan.bulk_bytes >> 20);
    for (size_t i = 0; i < column_count; i++)
        if (columns[i].base)
            print_column(&columns[i]);
    return 0;
}
