/* Kernels for the tests of jobs. They share a file because PoCL takes a second for each build. */
kernel void stamp(global uint *a, uint k) {
    size_t i = get_global_id(0);
    a[i] = a[i] * 3 + k;
    if (i == 0)
        printf("stamp %u\n", k);
}

kernel void pair(global float *a, global int *b) {
    a[get_global_id(0)] *= 2;
    b[get_global_id(0)] = get_global_id(0);
}

/* Adds 1 to a[1], slowly. */
kernel void spin(global uint *a, ulong turns) {
    uint x = a[0] | 1;
    for (ulong i = 0; i < turns; i++) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    a[0] = x;
    a[1] += 1;
}

kernel void stray(global uint *a, ulong index) {
    a[index] = 1;
}

kernel void chatter(uint lines) {
    for (uint i = 0; i < lines; i++)
        printf("line %8u of a kernel with much to say, which it does at some length\n", i);
}
