/* The kernels of the Python package's tests. */
typedef float real;
typedef struct {
    int id;
    float weight;
} item;

kernel void scale(global real *a, real k) {
    a[get_global_id(0)] *= k;
}

kernel void add(global const int *a, global const int *b, global int *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}

kernel void values(global long *out, uchar small, ulong large, int4 v, float2 z, item one) {
    out[0] = small;
    out[1] = large;
    out[2] = v.x + v.y + v.z + v.w;
    out[3] = z.x * z.y;
    out[4] = one.id * one.weight;
}

kernel void weigh(global item *items) {
    items[get_global_id(0)].weight *= items[get_global_id(0)].id;
}

kernel void swap(global float2 *a) {
    a[get_global_id(0)] = a[get_global_id(0)].yx;
}

kernel void coordinates(global int *out, int after) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[y * 4 + x] = after + 10 * y + x;
}

kernel void mirror(global int *a, local int *room) {
    size_t i = get_local_id(0);
    room[i] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0)] = room[get_local_size(0) - 1 - i];
}

kernel void row_sums(global long *sums, global const long *values, global const long *offsets) {
    size_t row = get_global_id(0);
    for (long i = offsets[row]; i < offsets[row + 1]; i++)
        sums[row] += values[i];
}

kernel void greet(int n) {
    printf("hello %d\n", n);
}

/* With a zero flag this runs for minutes, which stands for ever. */
kernel void spin(volatile global int *flag) {
    for (ulong i = 0; i < 100000000000 && !*flag; i++)
        continue;
}

kernel void crash(global int *a, long far) {
    a[far] = 1;
}
