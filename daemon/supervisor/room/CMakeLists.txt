clserve_layer(
  SOURCES holdings.c host.c idle.c room.c
  USES daemon/supervisor/sessions)
