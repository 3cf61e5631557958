/* Preloaded into the daemon, it makes Landlock that of another kernel. LANDLOCK_ABI is its version,
 * or a negated errno value. With version 6 it refuses the signal scope, as some of RHEL 9's do. */
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

__attribute__((visibility("default"))) long syscall(long number, const uint64_t *rights, long b,
                                                    long c, long d, long e, long f);

long syscall(long number, const uint64_t *rights, long b, long c, long d, long e, long f) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    const char *given = getenv("LANDLOCK_ABI");
    if (number != SYS_landlock_create_ruleset || !given)
        return real(number, rights, b, c, d, e, f);
    long abi = strtol(given, NULL, 10);
    if (abi > 0 && !rights)
        return abi;
    if (abi < 0 || rights[2] & 2 || (abi == 1 && (rights[0] >> 13 || rights[1] || rights[2]))) {
        errno = abi < 0 ? (int)-abi : EINVAL;
        return -1;
    }
    fprintf(stderr, "ruleset %lx %lx %lx\n", rights[0], rights[1], rights[2]);
    return real(number, rights, b, c, d, e, f);
}
