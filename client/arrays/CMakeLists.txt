clserve_layer(
  SOURCES access.c evaluate.c operate.c program.c store.c value.c variable.c work.c
  USES client/core kernels/plan)
