/* What the programs of this folder start with. They compute in ACC, whose kind is ACC_KIND.
 *
 * A stack of matrices comes as a pointer and a layout, which is an offset and the strides between
 * matrices, rows and columns. */
#define STACK(name) global number *name, long4 name##_layout
#define AT(name, matrix, row, column)                                                              \
    name[name##_layout.x + (long)(matrix) * name##_layout.y + (long)(row) * name##_layout.z +      \
         (long)(column) * name##_layout.w]
#define SYNC_ALL() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define PTX __asm__ volatile
/* NVIDIA's compiler refuses Hopper's own instructions in source, so they start as comments.
 * kernels/run/hopper.c uncovers them in the PTX that the compiler gives back. */
#define HOPPER "//sm_90a "
/* Points at local memory of up to 224 KiB, where a declaration in OpenCL C may have 48. */
#define HOPPER_LOCAL(pointer, bytes)                                                               \
    do {                                                                                           \
        uint address;                                                                              \
        PTX(HOPPER ".shared .align 1024 .b8 large_local[%1]; mov.u32 %0, large_local;\n"           \
            : "=r"(address)                                                                        \
            : "n"(bytes));                                                                         \
        pointer = (local void *)(size_t)address;                                                   \
    } while (0)

#ifdef ACC
typedef VALUE(ACC) number;
typedef OF(ACC, part) real;
#define ZERO NUMBER(ACC, 0)
#define TIMES OF(ACC, multiply)
#define OVER OF(ACC, divide)
#define CONJUGATE OF(ACC, conjugate)
#define REAL_PART OF(ACC, real)
#define IMAGINARY_PART OF(ACC, imag)

INLINE number conjugate_if(bool wanted, number a) {
    return wanted ? CONJUGATE(a) : a;
}

INLINE number multiply_add(number a, number b, number sum) {
#if ACC_KIND == 'c'
    return fma(a.yy, (number)(-b.y, b.x), fma(a.xx, b, sum));
#elif ACC_KIND == 'f'
    return fma(a, b, sum);
#else
    return a * b + sum;
#endif
}

#if ACC_KIND == 'f' || ACC_KIND == 'c'
/* The measure by which LAPACK picks pivots. */
INLINE real size_of(number a) {
    return ACC_KIND == 'c' ? fabs(REAL_PART(a)) + fabs(IMAGINARY_PART(a)) : fabs(REAL_PART(a));
}

/* NaN makes the best pivot, so that it spreads as in NumPy, and is not taken for a zero. */
INLINE real merit_of(number a) {
    return isnan(size_of(a)) ? INFINITY : size_of(a);
}

/* Under a pivot of zero there are only zeros, which stay. */
INLINE number multiplier(number a, number pivot) {
    return size_of(pivot) == 0 ? a : OVER(a, pivot);
}

INLINE real squared_size(number a) {
    return REAL_PART(TIMES(CONJUGATE(a), a));
}

/* Keeps the index of the first matrix that has a fault. */
INLINE void report(global uint *fault, ulong matrix) {
    atomic_min(fault, (uint)min(matrix, (ulong)UINT_MAX - 1));
}
#endif

#ifdef OUT
INLINE void deliver(global STORED(OUT) *to, number sum, bool subtracts) {
    *to = WRITE(ACC, OUT, subtracts ? READ(OUT, ACC, *to) - sum : sum);
}
#endif
#endif
