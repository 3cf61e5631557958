clserve_layer(
  SOURCES commit.c cut.c failure.c manifest.c replay.c restore.c stream.c suspend.c transfers.c
  USES daemon/worker/requests)
