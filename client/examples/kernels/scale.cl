/* clserve run scale.cl scale 'a=[[1,2,3],[4,5,6]]' k=2 --out a */
kernel void scale(global float *a, float k) {
    a[get_global_id(0)] *= k;
}
