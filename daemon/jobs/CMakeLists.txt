clserve_layer(PROGRAM clserve-job
  SOURCES helper.c kept.c main.c play.c record.c resuming.c serve.c
  USES daemon/common daemon/spool)
clserve_install_helper(clserve-job)
