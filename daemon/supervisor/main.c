/* clserved's command line. */
#include "daemon/supervisor/access/token.h"
#include "daemon/supervisor/config/paths.h"
#include "lifecycle.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: clserved [OPTION]... [-- COMMAND...]\n"
    "       clserved token add [NAME] [--same-user] | list | revoke NAME  [OPTION]...\n"
    "\n"
    "Serves this machine's OpenCL devices. With a COMMAND, serves only for as long as\n"
    "COMMAND runs, passes it CLSERVE_URL, and exits with its status.\n"
    "\n"
    "  --config FILE      read this file in place of the default one\n"
    "  --listen URL       unix:///path, tls://host:port or tcp://host:port; may repeat\n"
    "  --state-dir DIR    where tokens, jobs and saved sessions are kept\n"
    "  --set KEY=VALUE    set an option; may repeat\n"
    "  --system           use the system's socket and folders, as root does\n"
    "  --on-demand NAME   what ssh:// starts: keep jobs under NAME, leave when not needed,\n"
    "                     and never choose a CPU in place of a GPU that cannot be used\n"
    "  --same-user        the new token is the account, or the earlier token's user, of\n"
    "                     that name, and opens their jobs, sessions and cache\n"
    "  --print-config     describe every option\n"
    "  --help, --version\n";

static bool same_user;

static int out_of_memory(void) {
    log_line(LEVEL_ERROR, "out of memory");
    return 1;
}

static bool add_setting(struct config_source *source, const char *prefix, const char *text) {
    if (asprintf(&source->settings[source->setting_count], "%s%s", prefix, text) < 0)
        return false;
    source->setting_count++;
    return true;
}

/* Returns an exit status, or -1 to go on. The words that are no options start at `optind`. */
static int parse(int count, char **words, struct config_source *source) {
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"listen", required_argument, NULL, 'l'},
                                            {"state-dir", required_argument, NULL, 'd'},
                                            {"set", required_argument, NULL, 's'},
                                            {"print-config", no_argument, NULL, 'p'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"system", no_argument, NULL, 'y'},
                                            {"version", no_argument, NULL, 'v'},
                                            {"same-user", no_argument, NULL, 'u'},
                                            {"on-demand", required_argument, NULL, 'o'},
                                            {0}};
    for (int option; (option = getopt_long(count, words, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            source->file = optarg;
            break;
        case 'l':
            if (!add_setting(source, "listen=", optarg))
                return out_of_memory();
            break;
        case 'd':
            if (!add_setting(source, "state_dir=", optarg))
                return out_of_memory();
            break;
        case 's':
            if (!add_setting(source, "", optarg))
                return out_of_memory();
            break;
        case 'y':
            paths_use_system();
            break;
        case 'o':
            paths_use_host(optarg);
            source->on_demand = true;
            source->private_daemon = false;
            break;
        case 'u':
            same_user = true;
            break;
        case 'p':
            config_print_reference(stdout);
            return 0;
        case 'h':
            fputs(usage, stdout);
            return 0;
        case 'v':
            puts("clserved " CLSERVE_VERSION);
            return 0;
        default:
            fputs("see clserved --help\n", stderr);
            return 2;
        }
    }
    return -1;
}

static int run(const struct config_source *source, int count, char **words, char **command) {
    bool manages_tokens = count && !strcmp(words[0], "token");
    bool serves = !count && !same_user && (!command || *command);
    if (!serves && (!manages_tokens || command)) {
        fputs(usage, stderr);
        return 2;
    }
    struct config config;
    struct error error;
    int status = 2;
    if (config_load(&config, source, &error)) {
        log_line(LEVEL_ERROR, "%s", error.text);
    } else if (manages_tokens) {
        status = token_command(&config, count - 1, words + 1, same_user);
    } else {
        log_set_level(config.log_level);
        return supervisor_run(&config, source, command);
    }
    config_release(&config);
    return status;
}

int main(int argc, char **argv) {
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    char **command = own < argc ? argv + own + 1 : NULL;
    struct config_source source = {.settings = calloc((size_t)argc, sizeof(char *)),
                                   .private_daemon = command != NULL};
    int status = source.settings ? parse(own, argv, &source) : out_of_memory();
    if (status < 0)
        status = run(&source, own - optind, argv + optind, command);
    while (source.setting_count)
        free(source.settings[--source.setting_count]);
    free(source.settings);
    return status;
}
