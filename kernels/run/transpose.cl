/* Swaps the input's contiguous axis with the output's, a tile at a time through local memory.
 * There are OTHERS more axes, with these lengths and steps. */
#define STEP (GROUP / TILE)

typedef union {
    ulong8 vector;
    ulong at[8];
} axes;

KERNEL transpose(global STORED(IN) *restrict out, global const STORED(IN) *restrict in,
                 ulong out_start, ulong in_start, ulong rows, ulong columns, ulong in_pitch,
                 ulong out_pitch, ulong8 lengths, ulong8 in_steps, ulong8 out_steps) {
    in += in_start;
    out += out_start;
    local STORED(IN) tile[TILE][TILE + 1];
    uint down = (rows + TILE - 1) / TILE, across = (columns + TILE - 1) / TILE;
    uint rest = get_group_id(0), x = get_local_id(0) % TILE, y = get_local_id(0) / TILE;
    ulong top = (ulong)(rest % down) * TILE, left = (ulong)(rest / down % across) * TILE;
    rest = rest / down / across;
    axes length = {lengths}, from = {in_steps}, to = {out_steps};
    UNROLL for (int axis = 0; axis < OTHERS; axis++) {
        uint index = rest % (uint)length.at[axis];
        rest /= (uint)length.at[axis];
        in += index * from.at[axis];
        out += index * to.at[axis];
    }
    uint height = min(rows - top, (ulong)TILE), width = min(columns - left, (ulong)TILE);

    /* Past the edge, reading the last row or column again is cheaper than a branch. */
    STORED(IN) held[TILE / STEP];
    in += top * in_pitch + left + min(x, width - 1);
    UNROLL for (uint i = 0; i < TILE / STEP; i++)
        held[i] = in[min(y + i * STEP, height - 1) * in_pitch];
    UNROLL for (uint i = 0; i < TILE / STEP; i++)
        tile[y + i * STEP][x] = held[i];
    SYNC();
    out += (left + y) * out_pitch + top + x;
    UNROLL for (uint i = 0; i < TILE / STEP; i++)
        if (x < height && y + i * STEP < width)
            out[i * STEP * out_pitch] = tile[x][y + i * STEP];
}
