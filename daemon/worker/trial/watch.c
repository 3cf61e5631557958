/* Answers seccomp's notifications from a thread that the filter does not bind. Neither Landlock's
 * refusals nor seccomp's are logged where an ordinary account could read them, and the service may
 * not use ptrace. */
#include "watch.h"

#include "daemon/common/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define LET_THE_CALL_GO_ON 1 /* SECCOMP_USER_NOTIF_FLAG_CONTINUE, which older headers lack */
#define LEAST_API_LEVEL 6    /* libseccomp's, of a kernel that has that flag */

/* The thread must not allocate: the caller that waits for it may hold malloc's lock. */
static struct {
    sem_t loaded;
    int listener, out;
    struct seccomp_notif *request;
    struct seccomp_notif_resp *response;
} watch;

struct path_call {
    int folder;
    uint64_t address;
    int flags;
};

static bool decode(const struct seccomp_data *data, struct path_call *call) {
    const __u64 *args = data->args;
    if (data->nr == SCMP_SYS(openat))
        *call = (struct path_call){(int)args[0], args[1], (int)args[2]};
    else if (data->nr == SCMP_SYS(open))
        *call = (struct path_call){AT_FDCWD, args[0], (int)args[1]};
    else if (data->nr == SCMP_SYS(mkdirat))
        *call = (struct path_call){(int)args[0], args[1], O_CREAT};
    else if (data->nr == SCMP_SYS(mkdir))
        *call = (struct path_call){AT_FDCWD, args[0], O_CREAT};
    else if (data->nr == SCMP_SYS(creat))
        *call = (struct path_call){AT_FDCWD, args[0], O_CREAT | O_WRONLY};
    else if (data->nr == SCMP_SYS(execve))
        *call = (struct path_call){AT_FDCWD, args[0], O_RDONLY};
    else
        return false;
    return true;
}

/* It reads up to the first page that is not mapped. */
static bool read_text(pid_t process, uint64_t address, char text[PATH_MAX]) {
    struct iovec here = {text, PATH_MAX - 1};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec there = {(void *)(uintptr_t)address, PATH_MAX - 1};
    return process_vm_readv(process, &here, 1, &there, 1, 0) > 0;
}

static void find_path(pid_t caller, const struct path_call *call, struct sighting *seen) {
    char name[PATH_MAX] = "", link[64];
    /* A child cannot be read before its execve, but until then it is a copy of this process. */
    if (!read_text(caller, call->address, name))
        read_text(getpid(), call->address, name);
    size_t size = 0;
    if (*name != '/' && call->folder != AT_FDCWD) {
        snprintf(link, sizeof link, "/proc/%d/fd/%d", caller, call->folder);
        ssize_t got = readlink(link, seen->path, sizeof seen->path - 2);
        if (got <= 0)
            return;
        size = (size_t)got;
        seen->path[size++] = '/';
    }
    strncat(seen->path, name, sizeof seen->path - size - 1);
}

static void note(const struct seccomp_notif *request) {
    struct sighting seen = {.call = request->data.nr};
    struct path_call call;
    if ((seen.has_path = decode(&request->data, &call))) {
        find_path((pid_t)request->pid, &call, &seen);
        seen.writes = (call.flags & O_ACCMODE) != O_RDONLY;
        int problem = access(seen.path, seen.writes ? W_OK : R_OK) ? errno : 0;
        seen.is_forbidden = problem == EACCES;
        seen.makes = call.flags & O_CREAT && problem == ENOENT;
        if (call.flags & O_PATH || (problem && !seen.makes && !seen.is_forbidden))
            return;
    }
    if (write(watch.out, &seen, sizeof seen) != sizeof seen)
        _exit(1);
}

static void *answer_calls(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sem_wait(&watch.loaded);
    while (watch.listener >= 0) {
        *watch.request = (struct seccomp_notif){0};
        if (seccomp_notify_receive(watch.listener, watch.request))
            continue; /* a signal has ended the caller's wait */
        note(watch.request);
        *watch.response =
            (struct seccomp_notif_resp){.id = watch.request->id, .flags = LET_THE_CALL_GO_ON};
        seccomp_notify_respond(watch.listener, watch.response);
    }
    return NULL;
}

void watch_start(const struct msg_confinement *policy, int out) {
    pthread_t thread;
    watch.out = out;
    if (seccomp_api_get() < LEAST_API_LEVEL ||
        seccomp_notify_alloc(&watch.request, &watch.response) || sem_init(&watch.loaded, 0, 0) ||
        pthread_create(&thread, NULL, answer_calls, NULL))
        return;
    watch.listener = sandbox_watch_calls(policy);
    sem_post(&watch.loaded);
}
