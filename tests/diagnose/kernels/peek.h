/* Included by faulty.cl, so that a fault lies in a header. */
float peek(global const float *values, int at) {
    return values[at];
}
