/* What every program starts with. A dtype goes by its tag, such as f4; element.cl follows once for
 * each one that the program uses, and then the definitions that give tags roles such as IN. */
#if HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#if ROUNDS_EACH_STEP
#pragma OPENCL FP_CONTRACT OFF
#endif

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_ID ((ulong)get_group_id(0) * GROUP + get_local_id(0))
#define PRAGMA(text) _Pragma(#text)
/* On a CPU, unrolling only makes the build slower. */
#if ON_GPU
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll count)
#else
#define UNROLL
#define UNROLL_BY(count)
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
/* OF(f4, add) is add_f4. */
#define OF(tag, name) JOIN(name##_, tag)
#define VALUE(tag) OF(tag, value)
#define STORED(tag) OF(tag, stored)
#define NUMBER(tag, number) OF(tag, make)(number, 0)
#define CAST(from, to, value) OF(to, make)(OF(from, real)(value), OF(from, imag)(value))
#define READ(from, to, stored) CAST(from, to, OF(from, load)(stored))
#define WRITE(from, to, value) OF(to, store)(CAST(from, to, value))

/* Neighbouring elements that move in one access of so many bytes. */
#define BITS_1 uchar
#define BITS_2 ushort
#define BITS_4 uint
#define BITS_8 uint2
#define BITS_16 uint4
#define BITS(bytes) JOIN(BITS_, bytes)
#define RUN(tag, bytes)                                                                            \
    union {                                                                                        \
        BITS(bytes) bits;                                                                          \
        STORED(tag) at[bytes / sizeof(STORED(tag))];                                               \
    }

/* NVIDIA's assembler fuses a product with a sum, unless the product names its rounding. */
#if ROUNDS_EACH_STEP && ON_NVIDIA
INLINE float product_float(float a, float b) {
    asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE double product_double(double a, double b) {
    asm("mul.rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
    return a;
}
#else
#define product_float(a, b) ((a) * (b))
#define product_double(a, b) ((a) * (b))
#endif

/* float16 is computed as float, so it needs no extension. */
INLINE float half_load(ushort bits) {
    return vload_half(0, (const private half *)&bits);
}

INLINE ushort half_store(float value) {
    ushort bits = 0;
    vstore_half_rte(value, 0, (private half *)&bits);
    return bits;
}

INLINE float half_of_float(float value) {
    return half_load(half_store(value));
}

#if HAS_FLOAT64
/* Rounding to odd on the way keeps the second rounding from going astray. */
INLINE float half_of_double(double value) {
    float near = (float)value;
    uint bits = as_uint(near) - (fabs((double)near) > fabs(value));
    return half_of_float(as_float(bits | ((double)near != value)));
}
#else
#define half_of_double half_of_float
#endif

/* Each makes a value from the parts of one of any type. */
#define make_b1(re, im) ((uchar)((re) != 0 || (im) != 0))
#define make_i1(re, im) ((char)(long)(re))
#define make_i2(re, im) ((short)(long)(re))
#define make_i4(re, im) ((int)(re))
#define make_i8(re, im) ((long)(re))
#define make_u1(re, im) ((uchar)(long)(re))
#define make_u2(re, im) ((ushort)(long)(re))
#define make_u4(re, im) ((uint)(long)(re))
#define make_u8(re, im) ((re) < 0 ? (ulong)(long)(re) : (ulong)(re))
#define make_f2(re, im) (sizeof(re) == 8 ? half_of_double(re) : half_of_float(re))
#define make_f4(re, im) ((float)(re))
#define make_f8(re, im) ((double)(re))
#define make_c8(re, im) ((float2)((float)(re), (float)(im)))
#define make_c16(re, im) ((double2)((double)(re), (double)(im)))

/* -1, 0 or 1 for a long and a ulong, in either order. */
#define ORDER(a, b)                                                                                \
    ((a) < 0 ? -1 : (b) < 0 ? 1 : ((ulong)(a) > (ulong)(b)) - ((ulong)(a) < (ulong)(b)))
