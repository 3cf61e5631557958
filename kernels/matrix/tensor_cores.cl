/* A float16 matrix product with float32 sums on NVIDIA's tensor cores, through inline PTX.
 *
 * A work-group makes ROWS x COLUMNS results as 2 x 4 warps. While they multiply one slice of DEPTH
 * terms, the next ones are copied into local memory. That is laid out in cells of 8 elements,
 * shuffled so that the 8 rows of each ldmatrix fall in different banks. */
#define ROWS 128
#define COLUMNS 128
#define DEPTH 32
/* A third is 7% faster on an H200, but passes the 48 KiB that the driver promises. */
#define STAGES 2
#define WARP_COLUMNS (COLUMNS / 4)
#define BLOCKS (WARP_COLUMNS / 8)
#define A_CELLS (ROWS * DEPTH / 8)
#define B_CELLS (DEPTH * COLUMNS / 8)
#define STAGE_BYTES (16 * (A_CELLS + B_CELLS))
#define A_PLACE(row, cell) (16 * ((row) * (DEPTH / 8) + ((cell) ^ ((row) >> 1 & 3))))
#define B_PLACE(row, cell) (16 * (A_CELLS + (row) * (COLUMNS / 8) + ((cell) ^ ((row) & 7))))
/* Work-groups go down so many tiles before they move right, so that they share the cache. */
#define BAND 8

/* Starts to copy a cell, or to fill it with zeros. */
INLINE void copy_cell(uint to, global const ushort *from, bool inside) {
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"((ulong)from),
        "r"(inside ? 16 : 0)
        : "memory");
}

#define LOAD_MATRICES(how, to, from)                                                               \
    PTX("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"                  \
        : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                                       \
        : "r"(from)                                                                                \
        : "memory")

#define MULTIPLY_ADD(sums, a, b0, b1)                                                              \
    PTX("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "                     \
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                            \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/* `a` and `b` point at the tile's first row and column, after which so many are left. */
INLINE void copy_slice(uint stage, global const ushort *a, global const ushort *b, uint rows_left,
                       uint columns_left, uint start, uint k, uint a_pitch, uint b_pitch) {
    uint id = get_local_id(0);
    UNROLL for (uint i = 0; i < A_CELLS / GROUP; i++) {
        uint row = id / (DEPTH / 8) + i * (GROUP / (DEPTH / 8)), cell = id % (DEPTH / 8);
        copy_cell(stage + A_PLACE(row, cell), a + (ulong)row * a_pitch + cell * 8 + start,
                  row < rows_left && start + cell * 8 < k);
    }
    UNROLL for (uint i = 0; i < B_CELLS / GROUP; i++) {
        uint row = id / (COLUMNS / 8) + i * (GROUP / (COLUMNS / 8)), cell = id % (COLUMNS / 8);
        copy_cell(stage + B_PLACE(row, cell), b + (ulong)(start + row) * b_pitch + cell * 8,
                  start + row < k && cell * 8 < columns_left);
    }
    PTX("cp.async.commit_group;" ::: "memory");
}

/* out is dense. */
KERNEL multiply(global half *out, global const ushort *a, long4 a_layout, global const ushort *b,
                long4 b_layout, uint m, uint n, uint k) {
    local uint4 cells[STAGES * (A_CELLS + B_CELLS)] __attribute__((aligned(128)));
    uint memory = (uint)(size_t)cells, lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    uint down = (m + ROWS - 1) / ROWS, across = (n + COLUMNS - 1) / COLUMNS;
    uint batch = (uint)get_group_id(0) / (down * across);
    uint tile = (uint)get_group_id(0) % (down * across);
    uint band = tile / (BAND * across) * BAND, height = min(down - band, (uint)BAND);
    tile -= band * across;
    uint top = (band + tile % height) * ROWS, left = tile / height * COLUMNS;
    uint warp_top = warp / 4 * 64, warp_left = warp % 4 * WARP_COLUMNS;
    uint a_pitch = a_layout.z, b_pitch = b_layout.z;
    a = &AT(a, batch, top, 0);
    b = &AT(b, batch, 0, left);

    float sums[4][BLOCKS][4] = {0};
    UNROLL for (uint i = 0; i < STAGES - 1; i++)
        copy_slice(memory + i * STAGE_BYTES, a, b, m - top, n - left, i * DEPTH, k,
                   a_pitch, b_pitch);
    uint current = memory, spare = memory + (STAGES - 1) * STAGE_BYTES;
    for (uint start = 0; start < k; start += DEPTH) {
        PTX("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        SYNC();
        copy_slice(spare, a, b, m - top, n - left, start + (STAGES - 1) * DEPTH, k,
                   a_pitch, b_pitch);
        UNROLL for (uint step = 0; step < DEPTH / 16; step++) {
            uint from_a[4][4], from_b[BLOCKS / 2][4];
            UNROLL for (uint i = 0; i < 4; i++)
                LOAD_MATRICES("", from_a[i],
                              current + A_PLACE(warp_top + lane % 16, 2 * step + lane / 16) +
                                  i * 16 * 2 * DEPTH);
            UNROLL for (uint j = 0; j < BLOCKS / 2; j++)
                LOAD_MATRICES(".trans", from_b[j],
                              current + B_PLACE(lane % 16, warp_left / 8 + 2 * j + lane / 16) +
                                  step * 16 * 2 * COLUMNS);
            UNROLL for (uint i = 0; i < 4; i++)
                UNROLL for (uint j = 0; j < BLOCKS; j++)
                    MULTIPLY_ADD(sums[i][j], from_a[i], from_b[j / 2][j % 2 * 2],
                                 from_b[j / 2][j % 2 * 2 + 1]);
        }
        spare = current;
        current = current == memory + (STAGES - 1) * STAGE_BYTES ? memory : current + STAGE_BYTES;
    }
    PTX("cp.async.wait_all;" ::: "memory");

    UNROLL for (uint i = 0; i < 8; i++) {
        uint row = top + warp_top + i * 8 + lane / 4;
        global half *line = out + ((ulong)batch * m + row) * n;
        UNROLL for (uint j = 0; j < BLOCKS; j++) {
            uint column = left + warp_left + j * 8 + lane % 4 * 2;
            float2 pair = (float2)(sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]);
            if (row >= m || column >= n)
                continue;
            if (n % 2 == 0) {
                vstorea_half2(pair, column / 2, line);
            } else {
                vstore_half(pair.x, column, line);
                if (column + 1 < n)
                    vstore_half(pair.y, column + 1, line);
            }
        }
    }
}
