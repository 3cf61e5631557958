clserve_layer(
  SOURCES command.c context.c loop.c object.c overlap.c pacing.c platform.c print.c queue.c session.c
  USES daemon/common common/survey
  LINKS PkgConfig::OPENCL)
