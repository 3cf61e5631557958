clserve_layer(
  SOURCES interrupt.c messages.c options.c
  USES client/lib)
