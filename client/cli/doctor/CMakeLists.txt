clserve_layer(
  SOURCES direct.c doctor.c
  USES client/cli/support common/survey)
