clserve_layer(
  SOURCES failure.c helper.c jobs.c queries.c reconnect.c storing.c
  USES daemon/supervisor/sessions daemon/spool)
