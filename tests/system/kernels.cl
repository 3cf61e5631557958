/* The kernels that the command's tests share, so that they are built once. */
typedef float real;

typedef struct {
    float3 position, velocity, force;
} particle;

kernel void scale(global real *a, real k) {
    a[get_global_id(0)] *= k;
}

kernel void grid(global int *a) {
    a[get_global_id(1) * get_global_size(0) + get_global_id(0)] *= 2;
}

kernel void keep(global bool *flags, global char *i1, global short *i2, global int *i4,
                 global long *i8, global uchar *u1, global ushort *u2, global uint *u4,
                 global ulong *u8, global half *f2, global float *f4, global double *f8,
                 global float2 *c8, global double2 *c16) {}

kernel void eight(global float *out, global const uchar *flags, uchar small, int whole,
                  float4 vector, global const particle *many, global const float3 *points,
                  local float *tile) {
    tile[0] = flags[1] + small + whole + vector.w + many[1].force.y + points[1].z;
    out[0] = tile[0];
}

kernel void sum_rows(global int *sums, global const int *values, global const long *offsets) {
    for (long i = offsets[get_global_id(0)]; i < offsets[get_global_id(0) + 1]; i++)
        sums[get_global_id(0)] += values[i];
}

kernel void say(int number) {
    printf("number %d\n", number);
}

kernel void stray(global uint *a) {
    a[(ulong)a[0] << 40] = 1;
}

kernel void spin(global uint *a, ulong turns) {
    uint x = a[0] | 1;
    for (ulong i = 0; i < turns; i++) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    a[0] = x;
}
