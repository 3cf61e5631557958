clserve_layer(
  SOURCES builtins.c checker.c finding.c log.c source.c
  USES daemon/worker/requests)
