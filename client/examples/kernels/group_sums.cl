/* clserve run group_sums.cl group_sums 'a=[1,2,3,4,5,6,7,8]' sums=zeros:2 tile=local:4 --global 8 --local 4 --out sums
 *
 * Each work-group adds up its part of `a` in local memory. Its size must be a power of two. */
kernel void group_sums(global const float *a, global float *sums, local float *tile) {
    size_t me = get_local_id(0);
    tile[me] = a[get_global_id(0)];
    for (size_t reach = get_local_size(0) / 2; reach; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach)
            tile[me] += tile[me + reach];
    }
    if (me == 0)
        sums[get_group_id(0)] = tile[0];
}
