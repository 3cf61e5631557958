clserve_layer(
  SOURCES array.c computation.c content.c copy.c describe.c facts.c headers.c image.c kept.c kernel.c launch.c measure.c migrate.c
          operation.c ordering.c program.c timestamp.c types.c variables.c workspace.c
  USES daemon/worker/link kernels)
