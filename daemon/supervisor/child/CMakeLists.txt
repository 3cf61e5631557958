clserve_layer(
  SOURCES child.c lifeline.c
  USES daemon/supervisor/config)
