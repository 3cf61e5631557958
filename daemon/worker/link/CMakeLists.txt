clserve_layer(
  SOURCES attachment.c connection.c download.c offers.c repeats.c reset.c shared.c staging.c
          transfer.c upload.c
  USES daemon/worker/memory)
