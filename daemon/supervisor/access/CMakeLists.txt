clserve_layer(
  SOURCES access.c account_id.c directory.c token.c user.c
  USES daemon/supervisor/config daemon/supervisor/schedule)
