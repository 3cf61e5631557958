/* One mistake a kernel. The tests find lines by their text. */
#include "peek.h"

kernel void narrow_rows(global const float *in, global float *out) {
    local float t[16][3];
    int i = get_global_id(0);
    t[i / 4][i % 4] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = t[i / 4][i % 4];
}

kernel void other_groups_cell(global float *out, local float *cell) {
    int i = get_global_id(0);
    if (i == 0)
        cell[0] = 5;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = cell[0];
}

kernel void past_the_end(global float *out) {
    out[get_global_id(0) + 1] = 1;
}

kernel void before_the_start(global float *out, global const float *in) {
    int i = get_global_id(0);
    out[i] = peek(in, i - 1);
}

kernel void global_id_in_local(global int *out, local int *tile) {
    tile[get_global_id(0)] = 1;
}

kernel void unguarded_sum(global int *total) {
    total[0] += get_global_id(0);
}

kernel void early_return(global int *out) {
    if (get_local_id(0) > 1)
        return;
    barrier(CLK_GLOBAL_MEM_FENCE);
}

kernel void unset_sum(global float *out) {
    float sum;
    for (int k = 0; k < 3; k++)
        sum += k;
    out[get_global_id(0)] = sum;
}

kernel void only_in_the_middle(global int *out) {
    size_t i = get_global_id(0);
    out[i == 40000 ? get_global_size(0) : i] = 1;
}

kernel void far_away(global int *out) {
    out[(size_t)1 << 44] = 1;
}

typedef struct { int left, right; } pair;

kernel void add_pairs(global int *sums, global const pair *pairs) {
    int item = get_global_id(0);
    int doubled = 2 * item;
    sums[item] = pairs[item].left + doubled;
}
