/* Householder QR of a panel of at most BLOCK columns, as a tree, so that a tall one fills a device.
 *
 * A work-group turns FAN blocks of BLOCK rows into one triangle, which takes the place of the
 * first. The blocks lie `span` rows apart. At the leaves, span is BLOCK and the blocks are full.
 * Above them the blocks are earlier triangles, and what lies under their diagonals is not theirs.
 * A work-item keeps one column of one block in registers.
 *
 * A reflection is I - gain u u*. The part of u below the diagonal takes the place of what it turns
 * to zero. Its head and its gain go to a table. */
#define FAN (GROUP / BLOCK)
/* Columns are scaled to a largest element near 1. What has a smaller square is left out. */
#define NEGLIGIBLE (sizeof(real) == 8 ? (real)0x1p-100f * 0x1p-100f : 0x1p-80f)

struct node {
    uint matrix;
    ulong top;  /* the first row of this work-item's block */
    uint count; /* the rows that the block has */
    global number *table;
};

/* `index` counts through the work-groups of all matrices at this level of the tree. */
INLINE void node_init(struct node *node, uint index, global number *table, ulong height,
                      ulong span) {
    uint nodes = (height + FAN * span - 1) / (FAN * span);
    node->matrix = index / nodes;
    node->top = ((ulong)(index % nodes) * FAN + get_local_id(0) / BLOCK) * span;
    node->count = node->top < height ? min(height - node->top, (ulong)BLOCK) : 0;
    node->table = table + (ulong)index * 2 * BLOCK;
}

INLINE bool belongs_to_block(struct node node, ulong span, uint row, uint column) {
    return row < node.count && (span == BLOCK || row <= column);
}

INLINE number inner_product(local const number *u, const number *held) {
    number sums[4] = {0};
    UNROLL for (uint row = 0; row < BLOCK; row++)
        sums[row % 4] = multiply_add(CONJUGATE(u[row]), held[row], sums[row % 4]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE number sum_of_blocks(local const number *sums, uint column) {
    number sum = sums[column];
    UNROLL for (uint block = 1; block < FAN; block++)
        sum += sums[block * BLOCK + column];
    return sum;
}

INLINE void subtract_multiple(number *held, local const number *u, number factor) {
    UNROLL for (uint row = 0; row < BLOCK; row++)
        held[row] = multiply_add(u[row], -factor, held[row]);
}

KERNEL factor_panel(STACK(a), global number *table, ulong table_offset, ulong height, uint width,
                    ulong span) {
    local number u[GROUP] __attribute__((aligned(16))), sums[GROUP], heads[2][BLOCK];
    uint id = get_local_id(0), column = id % BLOCK, block = id / BLOCK;
    struct node node;
    node_init(&node, get_group_id(0), table + table_offset, height, span);
    local number *own_u = u + block * BLOCK;
    number held[BLOCK];
    real largest = 0;
    UNROLL for (uint row = 0; row < BLOCK; row++) {
        bool exists = column < width && belongs_to_block(node, span, row, column);
        held[row] = exists ? AT(a, node.matrix, node.top + row, column) : ZERO;
        largest = fmax(largest, size_of(held[row]));
    }
    sums[id] = NUMBER(ACC, largest);
    SYNC();
    UNROLL for (uint other = 0; other < FAN; other++)
        largest = fmax(largest, REAL_PART(sums[other * BLOCK + column]));
    int most = sizeof(real) == 8 ? 1000 : 120;
    real scale = ldexp((real)1, -clamp(ilogb(largest), -most, most)), unscale = 1 / scale;
    UNROLL for (uint row = 0; row < BLOCK; row++)
        held[row] *= scale;

    for (uint j = 0; j < width; j++) {
        SYNC();
        if (column == j)
            UNROLL for (uint row = 0; row < BLOCK; row++)
                own_u[row] = block || row > j ? held[row] : ZERO;
        number head = ZERO;
        if (!block) {
            UNROLL for (uint row = 0; row < BLOCK; row++)
                head = row == j ? held[row] : head;
            heads[j % 2][column] = head;
        }
        SYNC();
        sums[id] = inner_product(own_u, held);
        SYNC();

        number diagonal = heads[j % 2][j], reflected = diagonal, u_head = ZERO, gain = ZERO;
        real below = REAL_PART(sum_of_blocks(sums, j)), square = below + squared_size(diagonal);
        bool is_done = below < NEGLIGIBLE && IMAGINARY_PART(diagonal) == 0;
        if (!is_done && !(square < NEGLIGIBLE)) {
            real length = -copysign(sqrt(square), REAL_PART(diagonal));
            reflected = NUMBER(ACC, length);
            u_head = diagonal - reflected;
            gain = OVER(NUMBER(ACC, -1), CONJUGATE(u_head) * length);
        }
        number along = multiply_add(CONJUGATE(u_head), heads[j % 2][column],
                                    sum_of_blocks(sums, column));
        number factor = TIMES(CONJUGATE(gain), along);
        if (column > j)
            subtract_multiple(held, own_u, factor);
        if (!block && column >= j && column < width && j < node.count)
            AT(a, node.matrix, node.top + j, column) =
                unscale * (column == j ? reflected : multiply_add(u_head, -factor, head));
        if (!id) {
            node.table[2 * j] = u_head;
            node.table[2 * j + 1] = gain;
        }
    }
    UNROLL for (uint row = 0; row < BLOCK; row++)
        if (column < width && (block || row > column) && belongs_to_block(node, span, row, column))
            AT(a, node.matrix, node.top + row, column) = held[row];
}

/* This work-item's element of the jth u. */
INLINE number element_of_u(STACK(a), struct node node, ulong span, uint j) {
    uint id = get_local_id(0), row = id % BLOCK;
    if (id <= j)
        return id == j ? node.table[2 * j] : ZERO;
    return belongs_to_block(node, span, row, j) ? AT(a, node.matrix, node.top + row, j) : ZERO;
}

/* Does to b what factor_panel did to a, or undoes it. */
KERNEL reflect(STACK(b), ulong columns, STACK(a), global number *table, ulong table_offset,
               ulong height, uint width, ulong span, uint undoes) {
    local number u[2][GROUP] __attribute__((aligned(16))), sums[GROUP];
    uint id = get_local_id(0), across = (columns + BLOCK - 1) / BLOCK;
    ulong column = (ulong)(get_group_id(0) % across) * BLOCK + id % BLOCK;
    struct node node;
    node_init(&node, get_group_id(0) / across, table + table_offset, height, span);
    uint count = column < columns ? node.count : 0;
    number held[BLOCK];
    UNROLL for (uint row = 0; row < BLOCK; row++)
        held[row] = row < count ? AT(b, node.matrix, node.top + row, column) : ZERO;
    number next = element_of_u(a, a_layout, node, span, undoes ? width - 1 : 0);
    for (uint step = 0; step < width; step++) {
        uint j = undoes ? width - 1 - step : step;
        u[step % 2][id] = next;
        number gain = conjugate_if(!undoes, node.table[2 * j + 1]);
        if (step + 1 < width)
            next = element_of_u(a, a_layout, node, span, undoes ? j - 1 : j + 1);
        SYNC();
        local const number *own_u = u[step % 2] + id / BLOCK * BLOCK;
        sums[id] = inner_product(own_u, held);
        SYNC();
        subtract_multiple(held, own_u, TIMES(gain, sum_of_blocks(sums, id % BLOCK)));
    }
    UNROLL for (uint row = 0; row < BLOCK; row++)
        if (row < count)
            AT(b, node.matrix, node.top + row, column) = held[row];
}

/* The Frobenius norms of a triangle and of its inverse bound its condition number from above.
 * fault[0] reports one that is not finite, and fault[1] one whose bound reaches 1 / rcond. */
KERNEL check_condition(STACK(upper), STACK(inverse), global uint *fault, uint n, real rcond) {
    local real sums[2][GROUP];
    uint id = get_local_id(0), matrix = get_group_id(0);
    real scale = size_of(AT(upper, matrix, 0, 0)), of_upper = 0, of_inverse = 0;
    bool is_finite = true;
    for (uint row = id / BLOCK; row < n; row += FAN)
        UNROLL_BY(4) for (uint column = row + id % BLOCK; column < n; column += BLOCK) {
            number element = AT(upper, matrix, row, column);
            is_finite &= OF(ACC, isfinite)(element);
            of_upper += squared_size(element / scale);
            of_inverse += squared_size(AT(inverse, matrix, row, column) * scale);
        }
    sums[0][id] = of_upper;
    sums[1][id] = of_inverse;
    SYNC();
    if (!is_finite)
        report(fault, matrix);
    if (id)
        return;
    for (uint other = 1; other < GROUP; other++) {
        of_upper += sums[0][other];
        of_inverse += sums[1][other];
    }
    if (!(sqrt(of_upper) * sqrt(of_inverse) * rcond < 1))
        report(fault + 1, matrix);
}
