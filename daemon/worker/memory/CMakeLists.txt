clserve_layer(
  SOURCES allocation.c array.c box.c gauge.c image.c mover.c pin.c pool.c quota.c residence.c swap.c
  USES daemon/worker/core daemon/swap)
