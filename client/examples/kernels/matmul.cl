/* clserve run matmul.cl matmul 'a=[[1,2,3],[4,5,6]]' 'b=[[1,0],[0,1],[1,1]]' c=zeros:2x2 inner=3 --global 2,2 --out c
 *
 * Dimension 0 runs along a row, so --global is COLUMNS,ROWS. */
kernel void matmul(global const float *a, global const float *b, global float *c, uint inner) {
    size_t column = get_global_id(0), row = get_global_id(1), columns = get_global_size(0);
    float sum = 0;
    for (uint i = 0; i < inner; i++)
        sum += a[row * inner + i] * b[i * columns + column];
    c[row * columns + column] = sum;
}
