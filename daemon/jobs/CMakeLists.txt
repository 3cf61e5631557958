clserve_layer(PROGRAM clserve-job
  SOURCES helper.c kept.c main.c output.c play.c record.c recording.c resuming.c serve.c writes.c
  USES daemon/common daemon/spool)
clserve_install_helper(clserve-job)
