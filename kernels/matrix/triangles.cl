/* The steps of LU and Cholesky factorisation, and of solving with their triangles. A block has at
 * most BLOCK columns. */
#define SIDE_BY_SIDE (GROUP / BLOCK)
/* A pivot is rounding error if it is no larger than this share of what was subtracted from it. */
#define NOISE (sizeof(real) == 8 ? 0x1p-51f : 0x1p-22f)

/* Which row ends up at `row` after the exchanges. */
INLINE uint origin_of(uint row, local const uint *partners, uint width) {
    for (uint j = width; j--;)
        row = row == j ? partners[j] : row == partners[j] ? j : row;
    return row;
}

/* Makes the exchanges that panel.cl chose. `a` starts at the block's first row. */
KERNEL exchange_rows(STACK(a), global const uint *pivots, uint n, uint first, uint width,
                     ulong columns) {
    local uint partners[BLOCK];
    uint id = get_local_id(0), row = id % BLOCK;
    uint across = (columns + SIDE_BY_SIDE - 1) / SIDE_BY_SIDE, matrix = get_group_id(0) / across;
    ulong column = (ulong)(get_group_id(0) % across) * SIDE_BY_SIDE + id / BLOCK;
    bool takes_part = row < width && column < columns;
    if (id < width)
        partners[id] = pivots[(ulong)matrix * n + first + id];
    SYNC();
    number upper = ZERO, lower = ZERO;
    if (takes_part) {
        upper = AT(a, matrix, origin_of(row, partners, width), column);
        lower = AT(a, matrix, origin_of(partners[row], partners, width), column);
    }
    SYNC_ALL();
    if (!takes_part)
        return;
    AT(a, matrix, row, column) = upper;
    /* Several exchanges may have met one row below the block. The first of them writes it. */
    bool writes_lower = partners[row] >= width;
    for (uint j = 0; j < row; j++)
        writes_lower &= partners[j] != partners[row];
    if (writes_lower)
        AT(a, matrix, partners[row], column) = lower;
}

/* Replaces b by the solution of `lower` x = b, for a triangle of one block. */
KERNEL solve_block(STACK(lower), STACK(b), uint width, ulong columns, uint has_unit_diagonal,
                   uint conjugates) {
    local number triangle[BLOCK][BLOCK], solved[SIDE_BY_SIDE][BLOCK];
    uint id = get_local_id(0), row = id % BLOCK, side = id / BLOCK;
    uint across = (columns + SIDE_BY_SIDE - 1) / SIDE_BY_SIDE, matrix = get_group_id(0) / across;
    ulong column = (ulong)(get_group_id(0) % across) * SIDE_BY_SIDE + side;
    bool takes_part = row < width && column < columns;
    number value = takes_part ? AT(b, matrix, row, column) : ZERO;
    UNROLL for (uint i = 0; i < BLOCK; i += SIDE_BY_SIDE)
        if (row < width && i + side <= row)
            triangle[i + side][row] = conjugate_if(conjugates, AT(lower, matrix, row, i + side));
    SYNC();
    for (uint j = 0; j < width; j++) {
        if (row == j)
            solved[side][j] = value = has_unit_diagonal ? value : OVER(value, triangle[j][j]);
        SYNC();
        if (row > j && row < width)
            value = multiply_add(-triangle[j][row], solved[side][j], value);
    }
    if (takes_part)
        AT(b, matrix, row, column) = value;
}

/* All of LU by one work-item for each matrix. The columns after the first n become solutions. */
KERNEL solve_small(STACK(a), global uint *pivots, ulong batch, uint n, uint columns) {
    ulong matrix = GLOBAL_ID;
    if (matrix >= batch)
        return;
    for (uint j = 0; j < n; j++) {
        uint best = j;
        for (uint row = j + 1; row < n; row++)
            if (merit_of(AT(a, matrix, row, j)) > merit_of(AT(a, matrix, best, j)))
                best = row;
        pivots[matrix * n + j] = best;
        for (uint column = 0; column < columns; column++) {
            number chosen = AT(a, matrix, best, column);
            AT(a, matrix, best, column) = AT(a, matrix, j, column);
            AT(a, matrix, j, column) = chosen;
        }
        for (uint row = j + 1; row < n; row++) {
            number factor = multiplier(AT(a, matrix, row, j), AT(a, matrix, j, j));
            AT(a, matrix, row, j) = factor;
            for (uint column = j + 1; column < columns; column++)
                AT(a, matrix, row, column) =
                    multiply_add(-factor, AT(a, matrix, j, column), AT(a, matrix, row, column));
        }
    }
    for (uint column = n; column < columns; column++)
        for (uint row = n; row--;) {
            number value = AT(a, matrix, row, column);
            for (uint j = row + 1; j < n; j++)
                value = multiply_add(-AT(a, matrix, row, j), AT(a, matrix, j, column), value);
            AT(a, matrix, row, column) = OVER(value, AT(a, matrix, row, row));
        }
}

/* Reports a matrix with a pivot that is zero, or nothing but rounding error. Whether rounding
 * leaves a singular matrix an exact zero is luck. */
KERNEL check_pivots(STACK(a), global uint *fault, ulong batch, uint n) {
    ulong matrix = GLOBAL_ID / n, j = GLOBAL_ID % n;
    if (matrix >= batch)
        return;
    real subtracted = 0, pivot = size_of(AT(a, matrix, j, j));
    UNROLL_BY(16) for (uint i = 0; i < j; i++)
        subtracted += size_of(AT(a, matrix, j, i)) * size_of(AT(a, matrix, i, j));
    if (pivot == 0 || (pivot <= NOISE * subtracted && isfinite(subtracted)))
        report(fault, matrix);
}

/* Multiplies the pivots with the exponent kept apart, so that only the result can overflow. With
 * `takes_logarithm`, each row of `out` gets a sign and a logarithm. */
KERNEL determinant(STACK(out), STACK(a), global const uint *pivots, ulong batch, uint n,
                   uint takes_logarithm) {
    ulong matrix = GLOBAL_ID;
    if (matrix >= batch)
        return;
    number product = NUMBER(ACC, 1);
    int exponent = 0;
    for (uint j = 0; j < n; j++) {
        number pivot = AT(a, matrix, j, j);
        int of_pivot = isnormal(size_of(pivot)) ? ilogb(size_of(pivot)) : 0;
        pivot = ldexp(pivots[matrix * n + j] == j % BLOCK ? pivot : -pivot, -of_pivot);
        product = TIMES(product, pivot);
        int of_product = isnormal(size_of(product)) ? ilogb(size_of(product)) : 0;
        product = ldexp(product, -of_product);
        exponent += of_pivot + of_product;
    }
    real size = OF(ACC, absolute)(product);
    if (!takes_logarithm) {
        AT(out, matrix, 0, 0) = size == 0 ? ZERO : ldexp(product, exponent);
        return;
    }
    number sign = isinf(size) && ACC_KIND == 'f' ? copysign((number)1, product) : product / size;
    AT(out, matrix, 0, 0) = size == 0 ? ZERO : sign;
    AT(out, matrix, 0, 1) = NUMBER(ACC, log(size) + exponent * log((real)2));
}

/* Cholesky's factor of one block on the diagonal, by a work-group for each matrix. */
KERNEL cholesky_block(STACK(a), global uint *fault, uint width) {
    local number block[BLOCK][BLOCK];
    uint id = get_local_id(0), row = id % BLOCK, matrix = get_group_id(0);
    uint end = row < width ? row + 1 : 0;
    for (uint column = id / BLOCK; column < end; column += SIDE_BY_SIDE)
        block[column][row] = AT(a, matrix, row, column);
    SYNC();
    for (uint j = 0; j < width; j++) {
        number factor = j < end ? block[j][row] / REAL_PART(block[j][j]) : ZERO;
        for (uint column = j + 1 + id / BLOCK; column < end; column += SIDE_BY_SIDE)
            block[column][row] =
                multiply_add(-factor, CONJUGATE(block[j][column]), block[column][row]);
        SYNC();
    }
    for (uint column = id / BLOCK; column < end; column += SIDE_BY_SIDE) {
        real root = sqrt(REAL_PART(block[column][column]));
        AT(a, matrix, row, column) = row == column ? NUMBER(ACC, root) : block[column][row] / root;
        if (row == column && !(root > 0))
            report(fault, matrix);
    }
}

/* All of it by one work-item for each matrix. */
KERNEL cholesky_small(STACK(a), global uint *fault, ulong batch, uint n) {
    ulong matrix = GLOBAL_ID;
    if (matrix >= batch)
        return;
    for (uint column = 0; column < n; column++) {
        real root = 0;
        for (uint row = column; row < n; row++) {
            number value = AT(a, matrix, row, column);
            for (uint j = 0; j < column; j++)
                value = multiply_add(-AT(a, matrix, row, j), CONJUGATE(AT(a, matrix, column, j)),
                                     value);
            root = row == column ? sqrt(REAL_PART(value)) : root;
            AT(a, matrix, row, column) = row == column ? NUMBER(ACC, root) : value / root;
        }
        if (!(root > 0))
            report(fault, matrix);
    }
}
