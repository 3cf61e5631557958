/* Kernels with no fault, in the styles that a checker is most likely to misjudge. */
typedef struct { char tag; float3 velocity; double mass; } body;
typedef struct { char tag; int count; } padded;
typedef union { char small; long large; } either;
constant float weights[3] = {0.25f, 0.5f, 0.25f};

inline float twice(float x) { return 2 * x; }
padded make_padded(int count) { padded p; p.tag = 1; p.count = count; return p; }

kernel void guarded(global float *out, global const float *in) {
    int i = get_global_id(0), n = get_global_size(0);
    float sum = 0;
    for (int k = -1; k <= 1; k++)
        if (i + k >= 0 && i + k < n)
            sum += weights[k + 1] * twice(in[i + k]);
    out[i] = sum;
}

kernel void reduce(global float *out, global const float *in) {
    local float partial[8];
    int me = get_local_id(0);
    partial[me] = in[get_global_id(0)];
    for (int step = 4; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step)
            partial[me] += partial[me + step];
    }
    if (me == 0)
        out[get_group_id(0)] = partial[0];
}

kernel void atomics(global float *out, global const float *in) {
    local int count;
    if (get_local_id(0) == 0)
        count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&count);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add((global int *)out, count * (int)in[get_global_id(0)]);
}

kernel void three_vectors(global float *out, global const float *in) {
    local float3 shared[8];
    int i = get_global_id(0), me = get_local_id(0);
    float3 v;
    v.x = in[i]; v.y = 1; v.z = 2;
    shared[me] = cross(normalize(v), (float3)(0, 0, 1)) + v.zyx;
    barrier(CLK_LOCAL_MEM_FENCE);
    float3 other = shared[7 - me];
    out[i] = dot(other, other) + length(other) + (any(other > 0) ? 1 : 0);
}

kernel void stores_three_vectors(global float *out, global const float *in) {
    int i = get_global_id(0);
    if (i < 4)
        ((global float3 *)out)[i] = vload3(i, in) * 2;
}

kernel void structs(global float *out, global const float *in) {
    local body bodies[8];
    local padded counts[8];
    local either choices[8];
    int i = get_global_id(0), me = get_local_id(0);
    body b;
    b.tag = 1; b.velocity = (float3)(in[i], 0, 0); b.mass = 2;
    either e;
    e.small = 3;
    bodies[me] = b;
    counts[me] = make_padded(i);
    choices[me] = e;
    barrier(CLK_LOCAL_MEM_FENCE);
    body other = bodies[7 - me];
    out[i] = other.velocity.x * other.mass + counts[7 - me].count + choices[7 - me].small;
}

kernel void builtins(global float *out, global const float *in) {
    int i = get_global_id(0), exponent;
    float cosine, whole, table[4] = {0}, copied[3] = {1, 2, 3};
    float4 v = (float4)(in[i], 1, 2, 3);
    table[i % 4] = sincos(in[i], &cosine) + frexp(in[i], &exponent) + fract(in[i], &whole);
    v = select(v, clamp(v, 0.0f, 1.0f), isgreater(v, (float4)1)) + convert_float4(convert_uchar4_sat(v));
    switch (i % 3) {
    case 0: v = shuffle(v, (uint4)(3, 2, 1, 0)); break;
    default: v.lo = v.hi;
    }
    out[i] = table[0] + copied[i % 3] + cosine + exponent + whole + mad(v.x, v.y, v.z) +
             popcount(i) + (i > 2 && i < 9) + fmax(exp(-in[i]), rsqrt(1 + in[i]));
}

kernel void group_copy(global float *out, global const float *in) {
    local float tile[8];
    event_t done = async_work_group_copy(tile, in + 8 * get_group_id(0), 8, 0);
    wait_group_events(1, &done);
    out[get_global_id(0)] = tile[7 - get_local_id(0)];
}

kernel void halves(global float *out, constant float *in) {
    int i = get_global_id(0);
    ushort bits;
    vstore_half(in[i], 0, (half *)&bits);
    out[i] = vload_half(0, (half *)&bits);
}

kernel void prints(global float *out, global const float *in) {
    int i = get_global_id(0);
    if (i == 0)
        printf("%s %d\n", "item", i);
    out[i] = in[i];
}

kernel void two_results(global float4 *out, global const float *in) {
    int i = get_global_id(0), exponent;
    float x = in[i], floored, whole, cosine;
    out[2 * i].x = fract(x, &floored);
    out[2 * i].y = modf(x, &whole);
    out[2 * i].z = frexp(x, &exponent);
    out[2 * i].w = sincos(x, &cosine);
    out[2 * i + 1] = (float4)(floored, whole, exponent, cosine);
}
