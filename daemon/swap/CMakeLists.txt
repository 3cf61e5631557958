clserve_layer(
  SOURCES root.c space.c
  USES daemon/spool)
