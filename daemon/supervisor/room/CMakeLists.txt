clserve_layer(
  SOURCES foreign.c holdings.c host.c idle.c room.c
  USES daemon/supervisor/sessions)
