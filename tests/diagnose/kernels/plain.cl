/* Kernels that leave their data alone or copy it, for the tests of files and images. */
kernel void doubles(global double *a) {}
kernel void ints(global int *a) {}
kernel void bytes(global uchar *a) {}
kernel void shorts(global ushort *a) {}
kernel void pixels(global uchar4 *a) {}

kernel void copy_image(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, at));
}

kernel void red_of(read_only image2d_t picture, global uint *out) {
    int x = get_global_id(0);
    out[x] = read_imageui(picture, (int2)(x, 0)).x;
}

kernel void look_up_1d(global float *at, read_only image1d_t table, sampler_t how) {
    int i = get_global_id(0);
    at[i] = read_imagef(table, how, at[i]).x;
}

kernel void look_up_2d(global float *at, read_only image2d_t table, sampler_t how) {
    int i = get_global_id(0);
    at[i] = read_imagef(table, how, (float2)(at[i], 1.5f)).x;
}

kernel void look_up_3d(global float *at, read_only image3d_t table, sampler_t how) {
    int i = get_global_id(0);
    at[i] = read_imagef(table, how, (float4)(at[i], 1.5f, 1.5f, 0)).x;
}
