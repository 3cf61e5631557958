clserve_layer(SOURCES perform.c USES kernels/matrix)
