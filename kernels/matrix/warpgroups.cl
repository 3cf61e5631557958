/* A float16 matrix product with float32 sums, through Hopper's wgmma.
 *
 * A work-group makes ROWS x COLUMNS results as two warpgroups of 64 rows each. The tensor cores
 * read their operands straight from local memory, while later stages are copied there. A "line" is
 * a row of a or a column of b, and an operand is DEEP if the terms of a line are contiguous.
 *
 * Each 64 lines of a stage are a block of 64 rows of 128 bytes, in the operand's own orientation.
 * The 16-byte cells of a row are shuffled as wgmma's 128-byte swizzle expects. */
#define ROWS 128
#define COLUMNS 256
#define DEPTH 64
#define STAGES 4
/* Work-groups go down so many tiles before they move right, so that they share the cache. */
#define BAND 16
#define BLOCK_BYTES 8192
#define A_BYTES (ROWS / 64 * BLOCK_BYTES)
#define STAGE_BYTES (A_BYTES + COLUMNS / 64 * BLOCK_BYTES)
/* The results pass through local memory, in rows that are padded to spread over the banks. */
#define OUT_PITCH (COLUMNS + 8)

/* Starts to copy a stage of one operand, with zeros past its edges. `from` is the first cell of
 * this work-item, and the counts are of what is left from there. */
INLINE void copy_operand(uint to, global const ushort *from, long pitch, int lines_left,
                         int terms_left, bool deep, int lines, bool whole) {
    UNROLL for (int block = 0; block < lines / 64; block++)
        UNROLL for (int row = 0; row < 64; row += GROUP / 8) {
            int line = block * 64 + (deep ? row : 0), term = deep ? 0 : row;
            int along = deep ? terms_left : lines_left - line;
            bool inside = deep ? line < lines_left : term < terms_left;
            ulong cell = (ulong)(from + (deep ? line * pitch : term * pitch + line));
            uint place = to + block * BLOCK_BYTES + row * 128;
            if (whole)
                PTX("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(place), "l"(cell));
            else
                PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(cell),
                    "r"(inside ? 2 * clamp(along, 0, 8) : 0));
        }
}

/* Where 16 terms of an operand lie, in wgmma's terms. */
INLINE ulong descriptor(uint address, bool deep, int step) {
    ulong swizzle = 1, between_eights = 1024 / 16, between_blocks = deep ? 1 : BLOCK_BYTES / 16;
    uint start = (address & 0x3ffff) / 16 + step * (deep ? 32 : 2048) / 16;
    return swizzle << 62 | between_eights << 32 | between_blocks << 16 | start;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)
#define SUMS SUMS_64(0), SUMS_64(64)

INLINE void start_multiplying(float *sums, ulong a, ulong b) {
    PTX(HOPPER "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
        "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "
        "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "
        "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, "
        "%70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, "
        "%87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, "
        "%103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, "
        "%117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127 "
        "}, %128, %129, 1, 1, 1, %130, %131;\n"
        : SUMS
        : "l"(a), "l"(b), "n"(!A_DEEP), "n"(!B_DEEP));
}

/* b's layout is that of its transpose, and out is dense. */
KERNEL multiply(global ushort *out, global const ushort *a, global const ushort *b, long4 a_layout,
                long4 b_layout, int m, int n, int k) {
    local ushort *memory;
    HOPPER_LOCAL(memory, STAGES * STAGE_BYTES);
    uint down = (m + ROWS - 1) / ROWS, across = (n + COLUMNS - 1) / COLUMNS;
    uint batch = (uint)get_group_id(0) / (down * across);
    uint tile = (uint)get_group_id(0) % (down * across);
    uint band = tile / across / BAND * BAND, height = min(down - band, (uint)BAND);
    tile -= band * across;
    int top = (band + tile % height) * ROWS, left = tile / height * COLUMNS;
    uint id = get_local_id(0), row = id / 8, along = id % 8 * 8, base = (uint)(size_t)memory;
    uint place = base + row * 128 + (id % 8 ^ row % 8) * 16;
    int a_line = top + (A_DEEP ? row : along), a_term = A_DEEP ? along : row;
    int b_line = left + (B_DEEP ? row : along), b_term = B_DEEP ? along : row;
    a += a_layout.x + batch * a_layout.y + a_line * a_layout.z + a_term * a_layout.w;
    b += b_layout.x + batch * b_layout.y + b_line * b_layout.z + b_term * b_layout.w;
    long a_pitch = A_DEEP ? a_layout.z : a_layout.w, b_pitch = B_DEEP ? b_layout.z : b_layout.w;
    bool tile_is_whole = top + ROWS <= m && left + COLUMNS <= n;

#define COPY_BOTH(stage, start, whole)                                                             \
    do {                                                                                           \
        uint to = place + (stage) % STAGES * STAGE_BYTES;                                          \
        copy_operand(to, a, a_pitch, m - a_line, k - (start) - a_term, A_DEEP, ROWS, whole);       \
        copy_operand(to + A_BYTES, b, b_pitch, n - b_line, k - (start) - b_term, B_DEEP, COLUMNS,  \
                     whole);                                                                       \
    } while (0)
#define COPY_STAGE(stage)                                                                          \
    do {                                                                                           \
        int start = (stage) * DEPTH;                                                               \
        if (tile_is_whole && start + DEPTH <= k)                                                   \
            COPY_BOTH(stage, start, true);                                                         \
        else if (start < k)                                                                        \
            COPY_BOTH(stage, start, false);                                                        \
        PTX("cp.async.commit_group;" ::: "memory");                                                \
        a += DEPTH * (A_DEEP ? 1 : a_pitch);                                                       \
        b += DEPTH * (B_DEEP ? 1 : b_pitch);                                                       \
    } while (0)

    float sums[128];
    UNROLL for (int i = 0; i < 128; i++)
        sums[i] = 0;
    UNROLL for (uint stage = 0; stage < STAGES - 1; stage++)
        COPY_STAGE(stage);
    uint stage = 0;
    UNROLL_BY(1) do {
        PTX("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        PTX(HOPPER "fence.proxy.async.shared::cta;\n" ::: "memory");
        SYNC();
        uint current = base + stage % STAGES * STAGE_BYTES;
        PTX(HOPPER "wgmma.fence.sync.aligned;\n" : SUMS::"memory");
        UNROLL for (int step = 0; step < DEPTH / 16; step++)
            start_multiplying(sums, descriptor(current + id / 128 * BLOCK_BYTES, A_DEEP, step),
                              descriptor(current + A_BYTES, B_DEEP, step));
        PTX(HOPPER "wgmma.commit_group.sync.aligned;\n" ::: "memory");
        /* Once both warpgroups are done with the stage before this one, it can be filled again. */
        PTX(HOPPER "wgmma.wait_group.sync.aligned 1;\n" ::: "memory");
        SYNC();
        COPY_STAGE(stage + STAGES - 1);
    } while (++stage * DEPTH < k);
    PTX(HOPPER "wgmma.wait_group.sync.aligned 0;\n" : SUMS::"memory");
    SYNC();

    local uint *pairs = (local uint *)(memory + (id / 32 * 16 + id % 32 / 4) * OUT_PITCH) + id % 4;
    UNROLL for (int i = 0; i < 128; i += 2) {
        uint pair;
        __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(sums[i + 1]), "f"(sums[i]));
        pairs[i / 2 % 2 * 8 * OUT_PITCH / 2 + i / 4 * 4] = pair;
    }
    SYNC();
    out += ((long)batch * m + top) * n + left;
    if (n % 8 == 0 && (size_t)out % 16 == 0) {
        UNROLL for (int pass = 0; pass < ROWS / 8; pass++) {
            int y = pass * 8 + id / 32, x = id % 32 * 8;
            if (top + y < m && left + x < n)
                *(global uint4 *)(out + (long)y * n + x) =
                    *(local uint4 *)(memory + y * OUT_PITCH + x);
        }
    } else if (left + id < n) {
        for (int y = 0; y < min(m - top, ROWS); y++)
            out[(long)y * n + id] = memory[y * OUT_PITCH + id];
    }
}
