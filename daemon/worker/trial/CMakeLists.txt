clserve_layer(
  SOURCES attempt.c needs.c trial.c watch.c
  USES daemon/worker/core)
