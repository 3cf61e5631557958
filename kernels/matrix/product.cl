/* A matrix product of IN elements, summed in ACC, whose operands have any strides.
 *
 * A work-group makes ROWS x COLUMNS results from one part of the terms. It copies DEPTH terms at a
 * time into one of STAGES buffers, ahead of multiplying them. Its work-items stand DOWN x ACROSS,
 * and SLICES such grids share the terms of each buffer.
 *
 * A "line" is a row of a or a column of b. An operand is DEEP if the terms of a line are the
 * nearer neighbours in memory, and is copied VECTOR elements at a time. It stays DEEP in local
 * memory unless the tile TURNS it, which makes copying dearer and multiplying cheaper. */
#define SLICES (GROUP / (DOWN * ACROSS))
#define EACH_DOWN (ROWS / DOWN)
#define EACH_ACROSS (COLUMNS / ACROSS)
typedef RUN(ACC, 16) pack;
#define PACKED ((int)(16 / sizeof(number)))

/* A work-item takes STEP terms at once. The padding spreads its reads over the banks. */
#if ON_TENSOR_CORES
#define STEP 8
#define PADDING 4
#else
#define STEP PACKED
#define PADDING PACKED
#endif
#define STEPS (DEPTH / (STEP * SLICES))
#define A_STAYS_DEEP (A_DEEP && !TURNS)
#define B_STAYS_DEEP (B_DEEP && !TURNS)
/* Copying is spread among the steps, unless turning leaves no registers for that. */
#define SHARES (TURNS && (A_DEEP || B_DEEP) ? 1 : STEPS)
#define PLACE(deep, lines, line, term)                                                             \
    ((deep) ? (line) * (DEPTH + PADDING) + (term) : (term) * ((lines) + PADDING) + (line))
#define SIZE(deep, lines) ((deep) ? (lines) * (DEPTH + PADDING) : DEPTH * ((lines) + PADDING))
#define A_SIZE SIZE(A_STAYS_DEEP, ROWS)
#define STAGE_SIZE (A_SIZE + SIZE(B_STAYS_DEEP, COLUMNS))
#define SUMS_SIZE (SLICES > 1 ? SLICES * ROWS * COLUMNS : 0)
#define LOCAL_SIZE (STAGES * STAGE_SIZE > SUMS_SIZE ? STAGES * STAGE_SIZE : SUMS_SIZE)
/* Work-groups go down so many tiles before they move right, so that they share the cache. */
#define BAND 8

/* One work-item's share of copying an operand. */
struct reader {
    global const STORED(IN) *from;
    long pass_stride, stage_stride;
    int line, term, lines_left;
};

#define CELLS_ALONG(deep, lines, vector) (((deep) ? DEPTH : (lines)) / (vector))

/* It fills in `reader`, since Oclgrind cannot run an inlined function that returns a struct. */
INLINE void reader_init(struct reader *reader, global const STORED(IN) *tile, long4 layout,
                        ulong lines_left, bool deep, int lines, int vector) {
    uint id = get_local_id(0), cells = CELLS_ALONG(deep, lines, vector);
    int along = id % cells * vector, across = id / cells;
    reader->line = deep ? across : along;
    reader->term = deep ? along : across;
    reader->lines_left = (int)min(lines_left, (ulong)lines) - reader->line;
    reader->from = tile + reader->line * layout.z + reader->term * layout.w;
    reader->pass_stride = GROUP / cells * (deep ? layout.z : layout.w);
    reader->stage_stride = DEPTH * layout.w;
}

/* Copies `vector` elements, or zeros. On Hopper this only starts the copy. */
INLINE void copy_cell(local number *to, global const STORED(IN) *from, bool inside, int vector) {
#if ON_HOPPER
#define START_COPY(cache, bytes)                                                                   \
    PTX("cp.async." #cache ".shared.global [%0], [%1], " #bytes ", %2;" ::"r"((uint)(size_t)to),   \
        "l"((ulong)from), "r"(inside ? bytes : 0))
    if (vector * sizeof(number) == 16)
        START_COPY(cg, 16);
    else if (vector * sizeof(number) == 8)
        START_COPY(ca, 8);
    else
        START_COPY(ca, 4);
#else
    *to = inside ? READ(IN, ACC, *from) : NUMBER(ACC, 0);
#endif
}

/* Does share `share` of `shares` of the copying for one stage. */
INLINE void copy_share(local number *to, struct reader reader, int terms_left, bool deep,
                       bool stays_deep, int lines, int vector, int share, int shares) {
    int per_pass = GROUP / CELLS_ALONG(deep, lines, vector), extent = deep ? lines : DEPTH;
    int passes = (extent + per_pass - 1) / per_pass;
    if (per_pass > extent && (deep ? reader.line : reader.term) >= extent)
        return;
    to += PLACE(stays_deep, lines, reader.line, reader.term);
    terms_left -= reader.term;
    UNROLL for (int pass = 0; pass < passes; pass++) {
        int line = deep ? pass * per_pass : 0, term = deep ? 0 : pass * per_pass;
        if (pass * shares / passes == share)
            copy_cell(to + PLACE(stays_deep, lines, line, term),
                      reader.from + pass * reader.pass_stride,
                      line < reader.lines_left && term < terms_left, vector);
    }
}

INLINE void copy_stage(local number *to, struct reader *a, struct reader *b, int terms_left,
                       int share, int shares) {
    copy_share(to, *a, terms_left, A_DEEP, A_STAYS_DEEP, ROWS, A_VECTOR, share, shares);
    copy_share(to + A_SIZE, *b, terms_left, B_DEEP, B_STAYS_DEEP, COLUMNS, B_VECTOR, share, shares);
    if (share + 1 < shares)
        return;
    a->from += a->stage_stride;
    b->from += b->stage_stride;
#if ON_HOPPER
    PTX("cp.async.commit_group;");
#endif
}

#if ON_HOPPER
#define AWAIT_COPIES(pending) PTX("cp.async.wait_group %0;" ::"n"(pending) : "memory")
#else
#define AWAIT_COPIES(pending)
#endif

#if ON_TENSOR_CORES
/* A warp is 8 x 4 work-items, as mma.sync deals out its results. */
#define Y(id) ((id) / 32 / (ACROSS / 4) * 8 * EACH_DOWN + (id) % 32 / 4)
#define X(id) ((id) / 32 % (ACROSS / 4) * 4 * EACH_ACROSS + (id) % 4 * 2)
#define ROW(y, i) ((y) + (i) * 8)
#define COLUMN(x, j) ((x) + (j) / 2 * 8 + (j) % 2)
#define NEIGHBOURS true
#define FROM_A(i, term) "d"(a[PLACE(A_STAYS_DEEP, ROWS, (i) * 8, term)])
#define FROM_B(j, term) "d"(b[PLACE(B_STAYS_DEEP, COLUMNS, (j) * 4, term)])

INLINE void multiply_step(number sums[EACH_DOWN][EACH_ACROSS], local const number *a,
                          local const number *b, uint y, uint x, uint term) {
    uint lane = get_local_id(0) % 32;
    a += PLACE(A_STAYS_DEEP, ROWS, y, term + lane % 4);
    b += PLACE(B_STAYS_DEEP, COLUMNS, x - lane % 4 * 2 + lane / 4, term + lane % 4);
    UNROLL for (int i = 0; i < EACH_DOWN; i += 2)
        UNROLL for (int j = 0; j < EACH_ACROSS; j += 2)
            __asm__(HOPPER "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
                           "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\n"
                    : "+d"(sums[i][j]), "+d"(sums[i][j + 1]), "+d"(sums[i + 1][j]),
                      "+d"(sums[i + 1][j + 1])
                    : FROM_A(i, 0), FROM_A(i + 1, 0), FROM_A(i, 4), FROM_A(i + 1, 4), FROM_B(j, 0),
                      FROM_B(j, 4));
}

#else
/* Neighbouring work-items share a column, and the next but one a row: NVIDIA's local memory then
 * serves twice as many of them at once. */
#define Y(id) ((id) / (2 * ACROSS) * 2 + (id) % 2)
#define X(id) ((id) / 2 % ACROSS)
#define LINE(deep, items, item, i)                                                                 \
    ((deep) ? (item) + (i) * (items) : ((item) + (i) / PACKED * (items)) * PACKED + (i) % PACKED)
#define ROW(y, i) LINE(A_STAYS_DEEP, DOWN, y, i)
#define COLUMN(x, j) LINE(B_STAYS_DEEP, ACROSS, x, j)
#define NEIGHBOURS (!B_STAYS_DEEP)

/* Reads STEP terms of each of a work-item's lines. These loops are worth unrolling on a CPU too. */
INLINE void read_lines(number to[][STEP], local const number *from, uint item, uint term, bool deep,
                       int lines, int items) {
    from += PLACE(deep, lines, LINE(deep, items, item, 0), term);
    PRAGMA(unroll) for (int i = 0; i < lines / items; i++) {
        int first = deep ? i : i / PACKED * PACKED, step = deep ? 0 : i % PACKED;
        int line = LINE(deep, items, 0, first);
        pack read;
        read.bits = *(local const uint4 *)(from + PLACE(deep, lines, line, step));
        PRAGMA(unroll) for (int j = 0; j < PACKED; j++)
            to[deep ? i : first + j][deep ? j : step] = read.at[j];
    }
}

INLINE void multiply_step(number sums[EACH_DOWN][EACH_ACROSS], local const number *a,
                          local const number *b, uint y, uint x, uint term) {
    number rows[EACH_DOWN][STEP], columns[EACH_ACROSS][STEP];
    read_lines(rows, a, y, term, A_STAYS_DEEP, ROWS, DOWN);
    read_lines(columns, b, x, term, B_STAYS_DEEP, COLUMNS, ACROSS);
    PRAGMA(unroll) for (int step = 0; step < STEP; step++)
        PRAGMA(unroll) for (int i = 0; i < EACH_DOWN; i++)
            PRAGMA(unroll) for (int turn = 0; turn < EACH_ACROSS; turn++) {
                int j = i % 2 ? EACH_ACROSS - 1 - turn : turn;
                sums[i][j] = multiply_add(conjugate_if(CONJUGATE_A, rows[i][step]),
                                          conjugate_if(CONJUGATE_B, columns[j][step]), sums[i][j]);
            }
}
#endif

INLINE void deliver_tile(global STORED(OUT) *out, long pitch, number sums[EACH_DOWN][EACH_ACROSS],
                         uint y, uint x, uint rows, uint columns) {
    bool in_packs = NEIGHBOURS && sizeof *out == sizeof(number) && (size_t)out % 16 == 0 &&
                    (pitch | columns) % PACKED == 0;
    UNROLL for (int i = 0; i < EACH_DOWN; i++) {
        global STORED(OUT) *row = out + ROW(y, i) * pitch;
        if (ROW(y, i) >= rows)
            continue;
        if (!in_packs) {
            UNROLL for (int j = 0; j < EACH_ACROSS; j++)
                if (COLUMN(x, j) < columns)
                    deliver(row + COLUMN(x, j), sums[i][j], SUBTRACTS);
            continue;
        }
        UNROLL for (int j = 0; j < EACH_ACROSS; j += PACKED) {
            if (COLUMN(x, j) >= columns)
                continue;
            global uint4 *to = (global uint4 *)(row + COLUMN(x, j));
            pack held = {0};
            if (SUBTRACTS)
                held.bits = *to;
            UNROLL for (int next = 0; next < PACKED; next++)
                held.at[next] = SUBTRACTS ? held.at[next] - sums[i][j + next] : sums[i][j + next];
            *to = held.bits;
        }
    }
}

/* b's layout is that of its transpose. out's columns are contiguous, and in place of their stride
 * it has the one between parts. A part is `chunk` terms. */
KERNEL multiply(global STORED(OUT) *out, global const STORED(IN) *a, global const STORED(IN) *b,
                long4 out_layout, long4 a_layout, long4 b_layout, ulong m, ulong n, ulong k,
                uint chunk, uint parts) {
#if ON_HOPPER
    local number *memory;
    HOPPER_LOCAL(memory, LOCAL_SIZE * sizeof(number));
#else
    local uint4 cells[LOCAL_SIZE / PACKED];
    local number *memory = (local number *)cells;
#endif
    uint down = (m + ROWS - 1) / ROWS, across = (n + COLUMNS - 1) / COLUMNS;
    uint tile = (uint)get_group_id(0) % (down * across);
    uint layer = (uint)get_group_id(0) / (down * across), part = layer % parts;
    uint band = tile / across / BAND * BAND, height = min(down - band, (uint)BAND);
    tile -= band * across;
    long top = (long)(band + tile % height) * ROWS, left = (long)(tile / height) * COLUMNS;
    long batch = layer / parts, first = (long)part * chunk;
    a += a_layout.x + batch * a_layout.y + top * a_layout.z + first * a_layout.w;
    b += b_layout.x + batch * b_layout.y + left * b_layout.z + first * b_layout.w;
    out += out_layout.x + batch * out_layout.y + top * out_layout.z + part * out_layout.w + left;
    struct reader a_reader, b_reader;
    reader_init(&a_reader, a, a_layout, m - top, A_DEEP, ROWS, A_VECTOR);
    reader_init(&b_reader, b, b_layout, n - left, B_DEEP, COLUMNS, B_VECTOR);
    uint id = get_local_id(0), slice = SLICES > 1 ? id / (DOWN * ACROSS) : 0;
    uint y = Y(id % (DOWN * ACROSS)), x = X(id % (DOWN * ACROSS));
    int terms = min(k - first, (ulong)chunk);

    number sums[EACH_DOWN][EACH_ACROSS];
    UNROLL for (int i = 0; i < EACH_DOWN * EACH_ACROSS; i++)
        sums[i / EACH_ACROSS][i % EACH_ACROSS] = 0;
    UNROLL for (int i = 0; i < STAGES - 1; i++)
        copy_stage(memory + i * STAGE_SIZE, &a_reader, &b_reader, terms - i * DEPTH, 0, 1);
    uint current = 0, spare = (STAGES - 1) * STAGE_SIZE;
    for (; terms > 0; terms -= DEPTH) {
        AWAIT_COPIES(STAGES - 2);
        SYNC();
        UNROLL for (int step = 0; step < STEPS; step++) {
            if (step < SHARES)
                copy_stage(memory + spare, &a_reader, &b_reader, terms - (STAGES - 1) * DEPTH, step,
                           SHARES);
            multiply_step(sums, memory + current, memory + current + A_SIZE, y, x,
                          (step * SLICES + slice) * STEP);
        }
        spare = current;
        current = current == (STAGES - 1) * STAGE_SIZE ? 0 : current + STAGE_SIZE;
    }
    AWAIT_COPIES(0);

    uint rows = min(m - top, (ulong)ROWS), columns = min(n - left, (ulong)COLUMNS);
#if SLICES == 1
    deliver_tile(out, out_layout.z, sums, y, x, rows, columns);
#else
    SYNC();
    UNROLL for (int i = 0; i < EACH_DOWN; i++)
        UNROLL for (int j = 0; j < EACH_ACROSS; j++)
            memory[(slice * ROWS + ROW(y, i)) * COLUMNS + COLUMN(x, j)] = sums[i][j];
    SYNC();
    UNROLL for (uint i = 0; i < ROWS * COLUMNS / GROUP; i++) {
        uint at = i * GROUP + id;
        number sum = memory[at];
        UNROLL for (int other = 1; other < SLICES; other++)
            sum += memory[other * ROWS * COLUMNS + at];
        if (at / COLUMNS < rows && at % COLUMNS < columns)
            deliver(out + at / COLUMNS * out_layout.z + at % COLUMNS, sum, SUBTRACTS);
    }
#endif
}
