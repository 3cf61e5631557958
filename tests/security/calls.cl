/* Makes system calls from inside a worker, as any kernel on a CPU device could. A step is a call's
 * number, then six pairs of a kind and a value. */
enum { NUMBER, TEXT, RESULT, STEP_SIZE = 13 };

static long call(long number, const long *a) {
#if defined(__x86_64__)
    long result;
    __asm__ volatile("movq %5, %%r10; movq %6, %%r8; movq %7, %%r9; syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a[0]), "S"(a[1]), "d"(a[2]), "m"(a[3]), "m"(a[4]), "m"(a[5])
                     : "rcx", "r8", "r9", "r10", "r11", "memory");
#else
    long result;
    __asm__ volatile("mov x8, %1; ldp x0, x1, [%2]; ldp x2, x3, [%2, 16]; ldp x4, x5, [%2, 32]\n"
                     "svc 0; mov %0, x0"
                     : "=r"(result)
                     : "r"(number), "r"(a)
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#endif
    return result;
}

/* After the call `fork_call`, only the child goes on. */
kernel void calls(global const long *steps, int count, long fork_call, global uchar *text,
                  global long *results) {
    for (int i = 0; i < count; i++, steps += STEP_SIZE) {
        long a[6];
        for (int j = 0; j < 6; j++) {
            long kind = steps[1 + 2 * j], value = steps[2 + 2 * j];
            a[j] = kind == TEXT ? (long)(text + value) : kind == RESULT ? results[value] : value;
        }
        results[i] = call(steps[0], a);
        if (steps[0] == fork_call && results[i])
            return;
    }
}
