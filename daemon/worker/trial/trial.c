/* Grants a driver all that it was seen to want outside the sandbox, and then takes away whatever it
 * can do without. Drivers are refused many things that they do not miss. */
#include "trial.h"

#include "attempt.h"
#include "common/base/allocate.h"
#include "common/base/text.h"
#include "common/os/clock.h"
#include "watch.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

struct trial {
    const struct msg_setup *setup;
    struct needs needs;
    uint64_t deadline;
    bool ran_out_of_time;
    char forbidden[PATH_MAX]; /* the first path that the workers' account may not open */
};

static void add_withheld_variables(struct trial *trial) {
    struct strs all = trial->setup->trial->environment;
    for (size_t i = 0; i < all.count; i++) {
        char *name = allocate_copy(all.items[i], strcspn(all.items[i], "="));
        if (!getenv(name))
            needs_add(&trial->needs, NEED_VARIABLE, all.items[i]);
        free(name);
    }
}

static void add_call(struct trial *trial, int number) {
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
    if (name)
        needs_add(&trial->needs, NEED_CALL, name);
    free(name);
}

/* No option could name these: they differ for each worker. */
static bool is_workers_own(const char *real) {
    char cache[PATH_MAX] = "";
    bool is_process = text_starts_with(real, "/proc/") && isdigit(real[strlen("/proc/")]);
    if (is_process || !getcwd(cache, sizeof cache))
        return is_process;
    size_t size = strlen(cache);
    return !strncmp(real, cache, size) && (!real[size] || real[size] == '/');
}

static void add_path(struct trial *trial, struct sighting *seen) {
    char real[PATH_MAX];
    if (!realpath(seen->makes ? dirname(seen->path) : seen->path, real) || is_workers_own(real))
        return;
    if (!seen->is_forbidden)
        needs_add(&trial->needs, seen->writes || seen->makes ? NEED_WRITE : NEED_READ, real);
    else if (!*trial->forbidden)
        memcpy(trial->forbidden, real, sizeof real);
}

/* Whether the driver works outside the sandbox. Adds what it used there and may not use inside. */
static bool watch_driver(struct trial *trial) {
    struct needs *needs = &trial->needs;
    int log = memfd_create("sightings", MFD_CLOEXEC);
    bool works = attempt_works(trial->setup, needs, ATTEMPT_WATCHED, log);
    size_t first = needs->count;
    struct sighting seen;
    for (off_t at = 0; pread(log, &seen, sizeof seen, at) == sizeof seen; at += sizeof seen) {
        seen.path[sizeof seen.path - 1] = '\0';
        if (seen.has_path)
            add_path(trial, &seen);
        else
            add_call(trial, seen.call);
    }
    close(log);
    for (struct need *need = needs->items + first; need < needs->items + needs->count; need++)
        if (works && need->kind != NEED_CALL)
            need->granted = attempt_is_refused(trial->setup, need->name, need->kind == NEED_WRITE);
    return works;
}

static void grant(struct need **needs, size_t count, bool granted) {
    for (size_t i = 0; i < count; i++)
        needs[i]->granted = granted;
}

/* The driver works with these. Takes away those that it does not need, and says whether that was
 * all of them. `one_is_needed` saves an attempt. */
static bool narrow(struct trial *trial, struct need **needs, size_t count, bool one_is_needed) {
    if (!count || (count == 1 && one_is_needed))
        return !count;
    if (clock_now() > trial->deadline) {
        trial->ran_out_of_time = true;
        return false;
    }
    if (!one_is_needed) {
        grant(needs, count, false);
        if (attempt_works(trial->setup, &trial->needs, ATTEMPT_CONFINED, -1))
            return true;
        grant(needs, count, true);
    }
    size_t half = count / 2;
    if (half)
        narrow(trial, needs + half, count - half, narrow(trial, needs, half, false));
    return false;
}

static void narrow_each_kind(struct trial *trial) {
    static const enum need_kind kinds[] = {NEED_VARIABLE, NEED_WRITE, NEED_CALL, NEED_READ};
    struct need *chosen[MAX_NEEDS];
    trial->deadline = clock_now() + trial->setup->trial->narrowing_ms * MILLISECOND;
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        size_t count = 0;
        for (size_t i = 0; i < trial->needs.count; i++)
            if (trial->needs.items[i].granted && trial->needs.items[i].kind == kinds[k])
                chosen[count++] = &trial->needs.items[i];
        narrow(trial, chosen, count, false);
    }
}

static void blame_account(const char *path, struct buffer *cause, struct buffer *fix) {
    buffer_printf(cause, "may fail because the account that sandbox_user names cannot open %s",
                  path);
    buffer_printf(fix,
                  "let that account reach the path, choose another with `sandbox_user = NAME`, "
                  "or start the daemon from an account other than root");
}

static void blame_needs(struct trial *trial, struct buffer *cause, struct buffer *fix) {
    struct buffer refused = {0}, lines = {0};
    size_t count = needs_describe(&trial->needs, &refused, &lines);
    if (count) {
        buffer_printf(cause, "fails only because the sandbox refuses it %s%s",
                      buffer_text(&refused),
                      trial->ran_out_of_time ? " (there was no time to find which of these)" : "");
        buffer_printf(fix,
                      "if every user's kernels may have that too, add the line%s %s to the "
                      "daemon's configuration",
                      count > 1 ? "s" : "", buffer_text(&lines));
    }
    buffer_release(&refused);
    buffer_release(&lines);
}

void trial_run(const struct msg_setup *setup, struct buffer *cause, struct buffer *fix) {
    static struct trial trial;
    const struct msg_confinement *policy = setup->confinement;
    trial.setup = setup;
    if (attempt_works(setup, &trial.needs, ATTEMPT_CONFINED, -1))
        return;
    add_withheld_variables(&trial);
    if (!watch_driver(&trial)) {
        if (policy && policy->uid && *trial.forbidden)
            blame_account(trial.forbidden, cause, fix);
    } else if (attempt_works(setup, &trial.needs, ATTEMPT_CONFINED, -1)) {
        narrow_each_kind(&trial);
        blame_needs(&trial, cause, fix);
    } else {
        buffer_printf(cause, "works outside the sandbox, and no path, system call or variable was "
                             "found that lets it work inside");
        buffer_printf(fix, "see what it is refused with `strace -f -Z clserved -- clserve doctor`; "
                           "if the daemon serves only you, `sandbox = no` will do");
    }
}
