clserve_layer(
  SOURCES allocation.c array.c box.c pool.c quota.c
  USES daemon/worker/core)
