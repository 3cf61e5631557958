/* Puts a value of OUT into an array, which other work-items may be writing to. With COMBINE, it is
 * joined atomically to the one that is there. OUT has PARTS real parts of the dtype PART. */
#ifndef COMBINE
INLINE void scatter(global STORED(OUT) *array, ulong at, VALUE(OUT) value) {
    array[at] = OF(OUT, store)(value);
}
#else
#if PART_BYTES == 8 && !IN_HALVES
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define WORD ulong
#define ADD_WORD atom_add
#define SWAP_WORD atom_cmpxchg
#else
#define WORD uint
#define ADD_WORD atomic_add
#define SWAP_WORD atomic_cmpxchg
#endif

INLINE void combine_part(global STORED(PART) *parts, ulong at, VALUE(PART) value) {
#if ADDS_WORDS && IN_HALVES
    /* The sum is right once all the carries have arrived, in whatever order. */
    volatile global uint *halves = (volatile global uint *)(parts + at);
    uint low = value, carry = atomic_add(halves, low) > UINT_MAX - low;
    atomic_add(halves + 1, (uint)((ulong)value >> 32) + carry);
#elif ADDS_WORDS
    ADD_WORD((volatile global WORD *)parts + at, (WORD)value);
#elif ADDS_FLOATS && ON_NVIDIA && PART_BYTES == 8
    asm volatile("red.global.add.f64 [%0], %1;" ::"l"(parts + at), "d"(value) : "memory");
#elif ADDS_FLOATS && ON_NVIDIA
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(parts + at), "f"(value) : "memory");
#else
    enum { in_word = sizeof(WORD) / PART_BYTES };
    volatile global WORD *word = (volatile global WORD *)parts + at / in_word;
    union {
        WORD bits;
        STORED(PART) at[in_word];
    } next;
    for (WORD seen = ADD_WORD(word, 0), expected;; ) {
        next.bits = expected = seen;
        next.at[at % in_word] = OF(PART, store)(COMBINE(OF(PART, load)(next.at[at % in_word]), value));
        if (next.bits == expected || (seen = SWAP_WORD(word, expected, next.bits)) == expected)
            return;
    }
#endif
}

INLINE void scatter(global STORED(OUT) *array, ulong at, VALUE(OUT) value) {
    combine_part((global STORED(PART) *)array, PARTS * at, OF(OUT, real)(value));
    if (PARTS == 2)
        combine_part((global STORED(PART) *)array, PARTS * at + 1, OF(OUT, imag)(value));
}
#endif
