/* The seccomp part of the sandbox: which system calls a process may make. It closes what Landlock
 * leaves open on the oldest kernel that serves: sockets, other processes, and files' attributes. */
#include "sandbox.h"

#include "protocol/wire/bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* Names that an architecture lacks are skipped. */
static const char allowed[] =
    /* Descriptors that are open already. */
    "read readv pread64 preadv write writev pwrite64 pwritev lseek close close_range dup dup2 dup3 "
    "fstat fstatfs ftruncate fsync fdatasync fadvise64 flock getdents getdents64 ioctl sendfile "
    "copy_file_range splice recvfrom recvmsg sendto sendmsg shutdown getsockname getpeername "
    "getsockopt setsockopt "
    /* Paths, which Landlock judges. */
    "open openat creat stat lstat newfstatat statx statfs access faccessat faccessat2 readlink "
    "readlinkat getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat "
    "unlink unlinkat umask execve "
    /* Memory. */
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock memfd_create "
    "membarrier mbind get_mempolicy set_mempolicy "
    /* Waiting. */
    "futex poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 pipe pipe2 timerfd_create timerfd_settime timerfd_gettime "
    "nanosleep clock_nanosleep sched_yield pause restart_syscall wait4 waitid "
    /* Threads, children and their own signals. */
    "fork vfork exit exit_group arch_prctl set_tid_address set_robust_list rseq rt_sigaction "
    "rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending sigaltstack alarm "
    "setitimer getitimer "
    /* Calls that only ask for information. */
    "getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp "
    "getrlimit getrusage getpriority getcpu getrandom times time gettimeofday clock_gettime "
    "clock_getres uname sysinfo sched_getaffinity sched_getparam sched_getscheduler sched_getattr "
    "sched_get_priority_min sched_get_priority_max";

/* For these, a thread's number cannot be told from another process's. They are only hints, so with
 * any target but the caller they succeed and do nothing. */
static const char *const hints[] = {"sched_setaffinity", "sched_setscheduler", "sched_setparam",
                                    "sched_setattr"};

#define ARGUMENT_IS(index, value) SCMP_CMP(index, SCMP_CMP_EQ, (scmp_datum_t)(value))
#define BITS_ARE(index, mask, value)                                                               \
    SCMP_CMP(index, SCMP_CMP_MASKED_EQ, (scmp_datum_t)(mask), (scmp_datum_t)(value))
#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)
#define PRCTL_SET_VMA 0x53564d41 /* newer than Ubuntu 22.04's header */
#define SOCKET_TYPE_MASK 0xf
#define IOCTL_FAMILY_MASK 0xff00

struct filter {
    scmp_filter_ctx context;
    int problem;        /* the first, as a negative errno value */
    bool watches_paths; /* it has no rule for the calls that open or make one */
};

static bool takes_path(const char *name) {
    static const char *const names[] = {"open", "openat", "creat", "mkdir", "mkdirat", "execve"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

static void add_rule(struct filter *filter, uint32_t action, const char *name,
                     const struct scmp_arg_cmp *conditions, size_t count) {
    int number = seccomp_syscall_resolve_name(name);
    if (!filter->problem && number >= 0 && !(filter->watches_paths && takes_path(name)))
        filter->problem =
            seccomp_rule_add_array(filter->context, action, number, (unsigned)count, conditions);
}

#define RULE(filter, action, name, ...)                                                            \
    add_rule(filter, action, name, (struct scmp_arg_cmp[]){__VA_ARGS__},                           \
             COUNT_OF(((struct scmp_arg_cmp[]){__VA_ARGS__})))
#define ALLOW_IF(filter, name, ...) RULE(filter, SCMP_ACT_ALLOW, name, __VA_ARGS__)
#define REFUSE_IF(filter, name, ...) RULE(filter, SCMP_ACT_ERRNO(EPERM), name, __VA_ARGS__)

static void allow_on_self(struct filter *filter) {
    ALLOW_IF(filter, "kill", ARGUMENT_IS(0, getpid()));
    ALLOW_IF(filter, "tgkill", ARGUMENT_IS(0, getpid()));
    ALLOW_IF(filter, "prlimit64", ARGUMENT_IS(0, 0));
    ALLOW_IF(filter, "setpriority", ARGUMENT_IS(0, PRIO_PROCESS), ARGUMENT_IS(1, 0));
    /* Mesa asks whether two descriptors are one opening of a GPU. */
    ALLOW_IF(filter, "kcmp", ARGUMENT_IS(0, getpid()), ARGUMENT_IS(1, getpid()),
             ARGUMENT_IS(2, KCMP_FILE));
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        ALLOW_IF(filter, hints[i], ARGUMENT_IS(0, 0));
        RULE(filter, SCMP_ACT_ERRNO(0), hints[i], SCMP_CMP(0, SCMP_CMP_NE, 0));
    }
}

static void add_allowed(struct filter *filter, struct strs extra) {
    char name[32];
    int size;
    for (const char *rest = allowed; sscanf(rest, "%31s%n", name, &size) == 1; rest += size)
        add_rule(filter, SCMP_ACT_ALLOW, name, NULL, 0);
    for (size_t i = 0; i < extra.count; i++)
        add_rule(filter, SCMP_ACT_ALLOW, extra.items[i], NULL, 0);
    allow_on_self(filter);

    /* Without the first, Mesa keeps no cache. The second frees parts of a swap file. The other
     * modes would get round RLIMIT_FSIZE. */
    ALLOW_IF(filter, "fallocate", ARGUMENT_IS(1, 0));
    ALLOW_IF(filter, "fallocate", ARGUMENT_IS(1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE));
    /* With setsid and setpgid missing too, every child stays in the group that is killed. */
    ALLOW_IF(filter, "clone", BITS_ARE(0, NEW_NAMESPACES | CLONE_PARENT, 0));
    /* Not F_SETOWN, which aims a signal, nor F_SETLEASE, which stalls whoever opens the file. */
    static const int commands[] = {F_DUPFD,     F_DUPFD_CLOEXEC, F_GETFD,      F_SETFD,
                                   F_GETFL,     F_SETFL,         F_GETLK,      F_SETLK,
                                   F_SETLKW,    F_OFD_SETLK,     F_OFD_SETLKW, F_GET_SEALS,
                                   F_ADD_SEALS, F_GETPIPE_SZ,    F_SETPIPE_SZ};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        ALLOW_IF(filter, "fcntl", ARGUMENT_IS(1, commands[i]));
    static const int settings[] = {PR_SET_NAME,       PR_GET_NAME,       PRCTL_SET_VMA,
                                   PR_SET_TIMERSLACK, PR_GET_TIMERSLACK, PR_GET_DUMPABLE,
                                   PR_CAPBSET_READ};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        ALLOW_IF(filter, "prctl", ARGUMENT_IS(0, settings[i]));
    /* Without connect these lead nowhere. A datagram socket could send to any address. */
    static const int types[] = {SOCK_STREAM, SOCK_SEQPACKET};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        ALLOW_IF(filter, "socket", ARGUMENT_IS(0, AF_UNIX),
                 BITS_ARE(1, SOCKET_TYPE_MASK, types[i]));
        ALLOW_IF(filter, "socketpair", ARGUMENT_IS(0, AF_UNIX),
                 BITS_ARE(1, SOCKET_TYPE_MASK, types[i]));
    }
}

/* Exceptions to calls that are allowed. */
static void add_refused(struct filter *filter, struct strs unused) {
    /* This flag connects a TCP socket, such as the client's once it has been shut down. */
    REFUSE_IF(filter, "sendto", BITS_ARE(3, MSG_FASTOPEN, MSG_FASTOPEN));
    REFUSE_IF(filter, "sendmsg", BITS_ARE(2, MSG_FASTOPEN, MSG_FASTOPEN));
    /* Before ABI 3, Landlock lets a file that may be read be emptied. */
    for (int mode = O_RDONLY; mode <= O_ACCMODE; mode += O_ACCMODE) {
        REFUSE_IF(filter, "open", BITS_ARE(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
        REFUSE_IF(filter, "openat", BITS_ARE(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
    }
    /* The requests for sockets, which can aim a signal, and for file systems. */
    static const int families[] = {0x89, 'f', 'X', 0x94};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        REFUSE_IF(filter, "ioctl", BITS_ARE(1, IOCTL_FAMILY_MASK, families[i] << 8));
    REFUSE_IF(filter, "ioctl", BITS_ARE(1, UINT32_MAX, TIOCSTI));
}

static int load(uint32_t otherwise, void (*fill)(struct filter *, struct strs), struct strs extra) {
    struct filter filter = {.context = seccomp_init(otherwise)};
    if (!filter.context)
        return -ENOMEM;
    fill(&filter, extra);
    if (!filter.problem)
        filter.problem = seccomp_load(filter.context);
    seccomp_release(filter.context);
    return filter.problem;
}

int sandbox_watch_calls(const struct msg_confinement *policy) {
    struct filter filter = {.context = seccomp_init(SCMP_ACT_NOTIFY), .watches_paths = true};
    if (!filter.context)
        return -1;
    add_allowed(&filter, policy->calls);
    int fd =
        filter.problem || seccomp_load(filter.context) ? -1 : seccomp_notify_fd(filter.context);
    seccomp_release(filter.context);
    return fd;
}

bool sandbox_has_seccomp(void) {
    /* A kernel that has filters gets as far as reading the missing one. */
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) && errno == EFAULT;
}

bool sandbox_knows_call(const char *name) {
    return seccomp_syscall_resolve_name(name) != __NR_SCMP_ERROR;
}

cls_status sandbox_restrict_calls(const struct msg_confinement *policy, struct error *error) {
    /* ENOSYS makes the C library fall back from a new call, such as clone3, to the older one. */
    int problem = load(SCMP_ACT_ALLOW, add_refused, policy->calls);
    if (!problem)
        problem = load(SCMP_ACT_ERRNO(ENOSYS), add_allowed, policy->calls);
    if (problem)
        return error_set(error, CLS_E_SYSTEM, "cannot apply the seccomp filter: %s",
                         strerror(-problem));
    return CLS_OK;
}
